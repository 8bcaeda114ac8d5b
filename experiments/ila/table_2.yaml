# Table II, and by task Tables VII to IX: the published algorithm, and without each of its losses.
adapt:
  source: ["pretrained:ball_in_cup-catch", "pretrained:cartpole-balance", "pretrained:cartpole-swingup",
    "pretrained:cheetah-run", "pretrained:finger-spin", "pretrained:finger-turn_easy",
    "pretrained:reacher-easy", "pretrained:walker-stand", "pretrained:walker-walk"]
  preset: paper
  referee: dm_control
  grid:
    shift: ["background:1", "color:1", "camera:1"]
  combinations:
    - {}
    - {forward_weight: 0, inverse_weight: 0}
    - {inverse_weight: 0}
    - {forward_weight: 0}
    - {adversarial_weight: 0}
