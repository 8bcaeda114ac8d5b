# Fig. 6: return against the intensity of each distraction.
adapt:
  source: ["pretrained:ball_in_cup-catch", "pretrained:cartpole-balance", "pretrained:cartpole-swingup",
    "pretrained:cheetah-run", "pretrained:finger-spin", "pretrained:finger-turn_easy",
    "pretrained:reacher-easy", "pretrained:walker-stand", "pretrained:walker-walk"]
  referee: dm_control
  grid:
    shift:
      - background:0.25
      - background:0.5
      - background:0.75
      - background:1
      - color:0.25
      - color:0.5
      - color:0.75
      - color:1
      - camera:0.25
      - camera:0.5
      - camera:0.75
      - camera:1
