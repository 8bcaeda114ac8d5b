"""The evaluation loop and its protocols."""
