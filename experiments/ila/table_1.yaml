# Tables I and VI: three agents, clean, under a background, and adapted to it.
grid:
  env: [ball_in_cup-catch, cartpole-balance, cartpole-swingup, cheetah-run, finger-spin,
    finger-turn_easy, reacher-easy, walker-stand, walker-walk]
  method: [sac, svea, drqv2]
eval: {referee: dm_control}
adapt:
  referee: dm_control
  grid:
    shift:
      - background:1,distraction_seed:0
      - background:1,distraction_seed:1
      - background:1,distraction_seed:2
      - background:1,distraction_seed:3
      - background:1,distraction_seed:4
