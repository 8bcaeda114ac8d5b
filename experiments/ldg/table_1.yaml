# Table 1: in-distribution return of every method. It is the first cell of each evaluation.
grid:
  env: [hopper, walker2d, halfcheetah, ant]
  method: [ldg, vae, rma, sac_dr]
  seed: [0, 1, 2, 3, 4]
eval:
  - {referee: gymnasium}
  - {}
  - {latent: privileged}
  - {latent: search}
