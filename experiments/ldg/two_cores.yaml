# Every comparison of the paper at a size for two cores: one seed, and half the default steps.
seed: 3
combinations:
  # Tables 1 and 2.
  - &hopper {env: hopper, steps: 1750000}
  - {<<: *hopper, method: sac_dr}
  - {<<: *hopper, method: vae}
  - {<<: *hopper, method: rma}
  - &walker2d {env: walker2d, steps: 3000000}
  - {<<: *walker2d, method: sac_dr}
  - {<<: *walker2d, method: vae}
  - {<<: *walker2d, method: rma}
  - &ant {env: ant, steps: 2500000}
  - {<<: *ant, method: sac_dr}
  - {<<: *ant, method: vae}
  - {<<: *ant, method: rma}
  - &halfcheetah {env: halfcheetah, steps: 3000000}
  - {<<: *halfcheetah, method: sac_dr}
  - {<<: *halfcheetah, method: vae}
  - {<<: *halfcheetah, method: rma}
  # Tables 3 and D.1.
  - {<<: *walker2d, method: sn}
  - {<<: *walker2d, method: cadm}
  - {<<: *walker2d, method: cadm_infonce}
  - {<<: *ant, method: sn}
  - {<<: *ant, method: cadm}
  - {<<: *ant, method: cadm_infonce}
  # Damping, truly held out.
  - {<<: *walker2d, damping_range: 1}
  - {<<: *walker2d, damping_range: 1, method: sac_dr}
  - {<<: *walker2d, damping_range: 1, method: rma}
  # Tables C.1 and C.2. The defaults are 8 and 50.
  - {<<: *walker2d, latent_size: 2}
  - {<<: *walker2d, latent_size: 15}
  - {<<: *walker2d, history: 10}
  - {<<: *walker2d, history: 70}
eval:
  - {}
  - {latent: privileged}
  - {latent: search, only: {damping_range: [null]}}
report: {factors: [mass, damping]}
