# Table 3: InfoNCE against spectral normalisation.
grid:
  env: [walker2d, ant]
  method: [ldg, sn]
  seed: [0, 1, 2, 3, 4]
eval: {referee: gymnasium}
