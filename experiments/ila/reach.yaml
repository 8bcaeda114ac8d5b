# The simulated counterpart of section V-C: everything changes, and the camera by more and more.
adapt:
  source: pretrained:reach
  score_episodes: 100
  grid:
    shift:
      - background:1,color:1,lighting:1,camera:0.25,distraction_seed:1
      - background:1,color:1,lighting:1,camera:0.25,distraction_seed:2
      - background:1,color:1,lighting:1,camera:0.5,distraction_seed:1
      - background:1,color:1,lighting:1,camera:0.5,distraction_seed:2
      - background:1,color:1,lighting:1,camera:1,distraction_seed:1
      - background:1,color:1,lighting:1,camera:1,distraction_seed:2
