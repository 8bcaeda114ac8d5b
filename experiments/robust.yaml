# What training on dead motors and mid-episode changes buys on Ant, at half the default steps.
env: ant
steps: 2500000
seed: 3
grid:
  preset: [default, robust]
eval:
  - {}
  - {shift: "dead_motor:each", episodes: 8}
