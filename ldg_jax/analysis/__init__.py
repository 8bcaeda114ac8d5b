"""What runs achieved and what their latents learnt, as numbers, tables and plots."""
