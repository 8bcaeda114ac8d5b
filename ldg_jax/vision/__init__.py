"""A batched ray caster, and visual distractions."""
