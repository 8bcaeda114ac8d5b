# The default adaptation on every shipped dm_control policy. Tuning used distraction seeds from 100.
adapt:
  source: ["pretrained:ball_in_cup-catch", "pretrained:cartpole-balance", "pretrained:cartpole-swingup",
    "pretrained:cheetah-run", "pretrained:finger-spin", "pretrained:finger-turn_easy",
    "pretrained:reacher-easy", "pretrained:walker-stand", "pretrained:walker-walk"]
  referee: dm_control
  score_episodes: 10
  grid:
    shift: ["background:1", "color:1", "camera:1", nominal]
