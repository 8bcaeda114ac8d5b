# Hopper's result depends on the seed of the recordings.
adapt:
  source: pretrained:hopper
  referee: gymnasium
  grid:
    seed: [1, 2]
    shift:
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:3
      - sensor_gain:0.3,sensor_offset:0.5,sensor_tilt:15,sensor_crosstalk:0.3,distraction_seed:3,mass:1.5
