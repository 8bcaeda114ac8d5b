# Fig. 3: does z order a factor that training held fixed?
damping_range: 1
grid:
  env: [walker2d, ant]
eval: false
report: {factors: [damping]}
