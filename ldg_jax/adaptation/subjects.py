"""What differs between adapting a pixel policy, a state policy and a bare encoder."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ldg_jax.adaptation import matching
from ldg_jax.adaptation.encoders import Encoder, PixelEncoder, SensorEncoder
from ldg_jax.adaptation.recording import Recording, joined
from ldg_jax.adaptation.rehearsal import Rehearsal
from ldg_jax.adaptation.sides import Side, Source
from ldg_jax.envs.perception import Affine
from ldg_jax.methods.agent import StateAgent
from ldg_jax.methods.learner import Params
from ldg_jax.methods.pixel_agent import PixelAgent
from ldg_jax.networks.retouch import Retouch
from ldg_jax.policy.policy import Controller, Correction, Policy

_BATCH = 8  # Small enough for a CPU's cache.
_RANDOM_FRAMES = 4096


class Subject:
    """A bare encoder: it takes observations as they are, and has no place for a correction."""

    def __init__(self, encoder: Encoder, params: Params) -> None:
        self.encoder = encoder
        self.params = params

    def corrections(self, source: Recording, target: Recording) -> list[Any]:
        """Those that the recordings' statistics suggest."""
        return []

    def start(self, correction: Correction) -> Params:
        """The encoder's parameters under a correction, before any update."""
        return self.params

    def rehearsal(self, correction: Correction, source: Recording, seed: int) -> Rehearsal | None:
        """For a correction whose errors the encoder should learn to overlook."""
        return None

    def inputs(self, observations: np.ndarray, correction: Correction) -> np.ndarray:
        """What the encoder is given under a correction."""
        return observations

    def adapted(self, params: Params, correction: Correction) -> tuple[Params, Correction]:
        """The parameters and the correction of the result."""
        return params, None


class PixelSubject(Subject):
    """A `Retouch` goes in front, and the encoder behind it is trained."""

    encoder: PixelEncoder

    def __init__(self, policy: Policy, play: Callable[[], Recording] | None = None) -> None:
        """`play` records the source under the policy's own actions."""
        assert isinstance(policy.agent, PixelAgent)
        own = policy.params.convolutions, policy.params.projection
        super().__init__(PixelEncoder(policy.agent), own)
        self._policy = policy
        self._play = play

    def corrections(self, source: Recording, target: Recording) -> list[Any]:
        """See `Subject`."""
        return matching.match_frames(source, target)

    def rehearsal(self, correction: Correction, source: Recording, seed: int) -> Rehearsal | None:
        """See `Subject`. Without the policy's own episodes, it would forget how to play them."""
        if not (self._play and isinstance(correction, Retouch) and correction.moves):
            return None
        whole = joined(self._play(), Recording(*(x[:_RANDOM_FRAMES] for x in source)))
        frames = Side.of(whole._replace(observations=self.inputs(whole.observations, None)))
        latents = Source.encode(frames, self.encoder, self.params, 0).side.observations[:, 0]
        background = self._policy.agent.stored(correction.source_background)
        actor, key = self._policy.params.actor, jax.random.PRNGKey(seed)
        return Rehearsal(self.encoder, actor, frames, latents, background, key)

    def inputs(self, observations: np.ndarray, correction: Correction) -> np.ndarray:
        """Retouched and pooled."""
        controller = Controller(None, correction, self._policy.agent)
        count = len(observations)
        batches = np.minimum(np.arange(-(-count // _BATCH) * _BATCH), count - 1).reshape(-1, _BATCH)
        return np.concatenate([_stored(controller, observations[own]) for own in batches])[:count]

    def adapted(self, params: Params, correction: Correction) -> tuple[Params, Correction]:
        """See `Subject`."""
        return self._policy.params.replace(convolutions=params[0], projection=params[1]), correction


@jax.jit
def _stored(controller: Controller, frames: jax.Array) -> jax.Array:
    return controller.agent.stored(controller.sense(frames)).round().clip(0, 255).astype(np.uint8)


class SensorSubject(Subject):
    """The correction is itself what is trained. All of the policy stays frozen."""

    encoder: SensorEncoder

    def __init__(self, policy: Policy, source: Recording, target: Recording) -> None:
        assert isinstance(policy.agent, StateAgent)
        meant, seen = (
            side.observations[:, policy.agent.task.measured] for side in (source, target)
        )
        restoring = Affine(jnp.diag(meant.std(axis=0) + 1e-4), jnp.asarray(meant.mean(axis=0)))
        encoder = SensorEncoder(matching.whitening(seen), restoring, policy.params, policy.agent)
        super().__init__(encoder, encoder.params_of(Affine.identity(seen.shape[1])))

    def corrections(self, source: Recording, target: Recording) -> list[Any]:
        """See `Subject`."""
        own = self.encoder.measured
        return matching.match_sensors(source.observations[:, own], target.observations[:, own])

    def start(self, correction: Correction) -> Params:
        """See `Subject`."""
        return self.encoder.params_of(correction) if isinstance(correction, Affine) else self.params

    def adapted(self, params: Params, correction: Correction) -> tuple[Params, Correction]:
        """See `Subject`."""
        return self.encoder.frozen, self.encoder.correction(params)
