"""The step that every learner takes along its gradient."""

import dataclasses
from typing import Any

import jax
import optax

from ldg_jax import parallel


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """Turns gradients into steps. By default it is plain Adam."""

    scale: optax.GradientTransformation = dataclasses.field(default_factory=optax.scale_by_adam)

    def init(self, params: Any) -> optax.OptState:
        """The state before the first step."""
        return self.scale.init(params)

    def descend(
        self, params: Any, state: optax.OptState, gradient: Any, rate: jax.Array
    ) -> tuple[Any, optax.OptState]:
        """One step, on the mean of all devices' gradients."""
        direction, state = self.scale.update(parallel.mean(gradient), state)
        return jax.tree.map(lambda p, d: p - rate * d, params, direction), state
