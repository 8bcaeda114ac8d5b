# Miscalibrated sensors: alone, with other physics, and other physics alone.
adapt:
  source: ["pretrained:hopper", "pretrained:walker2d", "pretrained:halfcheetah", "pretrained:ant"]
  referee: gymnasium
  grid:
    shift:
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:4
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:4,mass:1.5
      - mass:1.5
      - nominal
