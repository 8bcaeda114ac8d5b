# The shipped pixel policies.
method: distill
grid:
  env: [ball_in_cup-catch, cartpole-balance, cartpole-swingup, cheetah-run, finger-spin,
    finger-turn_easy, reacher-easy, walker-stand, walker-walk, reach]
eval:
  - {referee: dm_control, shift: nominal, episodes: 10}
  - {shift: nominal, episodes: 100, only: {env: [reach]}}
