"""A layer in front of a pixel policy that makes a target's frames look like the source's."""

import jax
import jax.numpy as jnp
from flax import struct


class Retouch(struct.PyTreeNode):
    """placeholder"""

    gain: jax.Array

    @classmethod
    def identity(cls, size: int) -> "Retouch":
        return cls(jnp.ones(()))
