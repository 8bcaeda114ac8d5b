"""Engines and the dynamics table."""
