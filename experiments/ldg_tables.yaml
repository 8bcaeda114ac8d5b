# The LDG rows of the paper's Tables 1 and 2, under the default recipe. Tuning used seed 100.
grid:
  seed: [0, 1, 2]
  env: [hopper, walker2d, halfcheetah, ant]
eval:
  referee: gymnasium
