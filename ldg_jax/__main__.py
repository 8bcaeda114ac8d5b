"""`python -m ldg_jax` is `ldg`."""

from ldg_jax.cli.main import main

main()
