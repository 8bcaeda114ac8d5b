# What training on dead motors and mid-episode changes buys on Ant.
env: ant
grid:
  seed: [0, 1, 2]
  preset: [default, robust]
eval:
  referee: gymnasium
