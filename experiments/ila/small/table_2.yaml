# Table II at a size for a CPU: a tenth of the paper's updates, at a quarter of its batch.
adapt:
  source: ["pretrained:cartpole-swingup", "pretrained:finger-spin", "pretrained:ball_in_cup-catch"]
  preset: paper
  shift: background:1,distraction_seed:1
  episodes: 128
  episode_steps: 80
  pretrain_steps: 2000
  width: 128
  steps: 1000
  batch_size: 64
  referee: dm_control
  score_episodes: 10
  combinations:
    - {}
    - {forward_weight: 0, inverse_weight: 0}
    - {inverse_weight: 0}
    - {forward_weight: 0}
    - {adversarial_weight: 0}
