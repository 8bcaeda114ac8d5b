# Table D.2: the encoder's empirical Lipschitz constant, in the report's latent table.
grid:
  env: [walker2d]
  method: [ldg, vae, sn]
  seed: [0, 1, 2, 3, 4]
eval: false
report: {seeds: 5}
