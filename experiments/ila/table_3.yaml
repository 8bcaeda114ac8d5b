# Table III: PAD against ILA, on SAC with an inverse-dynamics head.
method: sac_inv
grid:
  env: [ball_in_cup-catch, cartpole-balance, cartpole-swingup, cheetah-run, finger-spin,
    finger-turn_easy, reacher-easy, walker-stand, walker-walk]
eval: false
adapt:
  grid:
    method: [ila, pad]
    shift: ["background:1", "color:1", "camera:1"]
