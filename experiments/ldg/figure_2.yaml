# Fig. 2: t-SNE of z along mass and damping. The report has the PCA of Fig. D.1 beside it.
grid:
  env: [walker2d, ant]
  method: [ldg, vae, rma]
eval: false
report: {factors: [mass, damping]}
