"""`ldg bench`: what is timed, and how."""
