"""Tasks, shifts and the vector env."""
