"""ILA: repairs changed perception at deployment, without rewards."""
