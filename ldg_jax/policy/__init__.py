"""The deployable policy."""
