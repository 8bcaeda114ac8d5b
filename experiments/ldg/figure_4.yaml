# Fig. 4: learning curves for each size of z and length of history.
grid:
  env: [walker2d, ant]
  seed: [0, 1, 2, 3, 4]
combinations:
  - {}
  - {latent_size: 2}
  - {latent_size: 3}
  - {latent_size: 15}
  - {history: 10}
  - {history: 30}
  - {history: 70}
eval: false
