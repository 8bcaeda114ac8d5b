# Table I at a size for a CPU: three agents on one task, and one target.
env: cartpole-balance
steps: 60000
grid:
  method: [sac, svea, drqv2]
eval: false
adapt:
  shift: background:1,distraction_seed:1
  referee: dm_control
  score_episodes: 10
