"""Flags in, one library call, text out."""
