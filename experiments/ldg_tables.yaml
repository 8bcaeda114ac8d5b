# The LDG rows of the paper's Tables 1 and 2, under the default recipe. Tuning used seeds 100 to 102.
combinations:
  - {env: hopper, seed: 3}
  - {env: hopper, seed: 4}
  - {env: hopper, seed: 5}
  - {env: walker2d, seed: 3}
  - {env: walker2d, seed: 4}
  - {env: walker2d, seed: 5}
  - {env: halfcheetah, seed: 0}
  - {env: halfcheetah, seed: 1}
  - {env: halfcheetah, seed: 2}
  - {env: ant, seed: 3}
  - {env: ant, seed: 4}
  - {env: ant, seed: 5}
eval:
  referee: gymnasium
