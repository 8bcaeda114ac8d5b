# Table D.1: CaDM, with and without InfoNCE.
grid:
  env: [walker2d, ant]
  method: [ldg, cadm, cadm_infonce]
  seed: [0, 1, 2, 3, 4]
eval: {referee: gymnasium}
