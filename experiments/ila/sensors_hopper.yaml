# Hopper, which bears the least error, with other seeds of the recordings.
adapt:
  source: pretrained:hopper
  referee: gymnasium
  grid:
    seed: [1, 2]
    shift:
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:4
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:4,mass:1.5
