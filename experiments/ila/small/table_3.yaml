# Table III at a size for a CPU: PAD against our default, on SAC with an inverse-dynamics head.
method: sac_inv
combinations:
  - {env: reach, steps: 40000}
  - {env: cartpole-balance, steps: 60000}
  - {env: cartpole-swingup, steps: 160000}
eval: false
adapt:
  shift: background:1,distraction_seed:1
  score_episodes: 4
  grid:
    method: [ila, pad]
