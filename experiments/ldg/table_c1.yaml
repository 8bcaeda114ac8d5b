# Table C.1: the size of z.
grid:
  env: [walker2d, ant]
  latent_size: [2, 3, 5, 8, 15]
  seed: [0, 1, 2, 3, 4]
eval: {referee: gymnasium}
