# Table 2: the same runs as Table 1, under shift. With that sweep's workdir, nothing trains again.
grid:
  env: [hopper, walker2d, halfcheetah, ant]
  method: [ldg, vae, rma, sac_dr]
  seed: [0, 1, 2, 3, 4]
eval:
  - {referee: gymnasium}
  - {}
  - {latent: privileged}
  - {latent: search}
