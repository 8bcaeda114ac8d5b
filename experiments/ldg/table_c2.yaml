# Table C.2: the length of the history.
grid:
  env: [walker2d, ant]
  history: [10, 30, 50, 70]
  seed: [0, 1, 2, 3, 4]
eval: {referee: gymnasium}
