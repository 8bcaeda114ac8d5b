# Table 2's "unmodelled" factor, truly held out: training never varies it.
env: walker2d
damping_range: 1
grid:
  method: [ldg, rma, sac_dr]
  seed: [0, 1, 2, 3, 4]
eval: {referee: gymnasium}
