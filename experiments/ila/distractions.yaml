# The default adaptation on every shipped dm_control policy. Tuning used other distraction seeds.
adapt:
  source: ["pretrained:ball_in_cup-catch", "pretrained:cartpole-balance", "pretrained:cartpole-swingup",
    "pretrained:cheetah-run", "pretrained:finger-spin", "pretrained:finger-turn_easy",
    "pretrained:reacher-easy", "pretrained:walker-stand", "pretrained:walker-walk"]
  referee: dm_control
  score_episodes: 10
  grid:
    shift:
      - camera:1,distraction_seed:1
      - camera:1,distraction_seed:2
      - background:1,distraction_seed:1
      - color:1,distraction_seed:1
      - nominal
