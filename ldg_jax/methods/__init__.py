"""Which networks and losses make up each method."""
