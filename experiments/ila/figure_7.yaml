# Fig. 7: return against adaptation steps, under the published algorithm.
adapt:
  source: ["pretrained:ball_in_cup-catch", "pretrained:cartpole-balance", "pretrained:cartpole-swingup",
    "pretrained:cheetah-run", "pretrained:finger-spin", "pretrained:finger-turn_easy",
    "pretrained:reacher-easy", "pretrained:walker-stand", "pretrained:walker-walk"]
  preset: paper
  score_every: 1000
  grid:
    shift: ["background:1", "color:1", "camera:1"]
