"""The seam between a learner and the training loop, and the settings that learners share."""

import dataclasses
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ldg_jax import parallel
from ldg_jax.envs.vector import EnvState, TimeStep
from ldg_jax.errors import InputError
from ldg_jax.methods.optimizer import Optimizer
from ldg_jax.methods.soap import scale_by_soap
from ldg_jax.replay.buffer import Replay
from ldg_jax.settings import setting

Params = Any
Metrics = dict[str, jax.Array]


@dataclasses.dataclass(frozen=True)
class LearnerConfig:
    """The learner's settings."""

    batch_size: int = setting(256, "Rows in each update, over all devices.", low=2, high=2**18)
    actor_delay: int = setting(
        4, "Critic updates for each update of actor, encoder and decoder.", low=1, high=256
    )
    group_size: int = setting(
        2, "Windows drawn together from one env, as InfoNCE's positives.", low=1
    )
    latent_reuse: int = setting(
        8, "A window's z serves the critics for this many following steps.", low=1, high=1000
    )
    optimizer: str = setting(
        "adam", "soap: Adam in the eigenbasis of each matrix's gradients.", choices=("adam", "soap")
    )
    learning_rate: float = setting(5e-4, "For all networks.", above=0, high=1, traced=True)
    decay_share: float = setting(
        0.5,
        "The rate falls linearly to zero over this last share of training.",
        low=0,
        high=1,
        traced=True,
    )
    discount: float = setting(0.99, "γ.", low=0, high=1, traced=True)
    n_step: int = setting(3, "Steps of reward in each target.", low=1, high=100)
    reward_scale: float = setting(
        0.1, "Multiplies rewards in the critics' target.", above=0, traced=True
    )
    fall_cost: float = setting(
        0.0,
        "Reward that the critics charge for a termination. It rises to this from 0 over training.",
        low=0,
        traced=True,
    )
    target_rate: float = setting(
        0.1,
        "Polyak step of the target critics, after each actor update.",
        above=0,
        high=1,
        traced=True,
    )
    pessimism: float = setting(
        0.0, "0: the mean of the two critics. 1: their minimum.", low=0, high=1, traced=True
    )
    initial_temperature: float = setting(0.05, "α at the start.", above=0, traced=True)
    target_entropy: float = setting(-0.25, "Per action dimension.", low=-20, high=0.69, traced=True)
    noise_hold: int = setting(
        1, "Steps for which most of the exploration noise is held.", low=1, high=1000
    )
    latent_dropout: float = setting(
        0.03,
        "Chance that actor and critics get zeros for z in training.",
        low=0,
        high=1,
        traced=True,
    )
    sample_latent: bool = setting(False, "Actor and critics learn on a sample of z, not its mean.")
    student_share: float = setting(
        0.1, "rma: the last share of training, which is phase 2.", above=0, high=0.9, traced=True
    )

    def __post_init__(self) -> None:
        if self.batch_size % self.group_size:
            raise InputError(
                f"batch_size {self.batch_size} is not a multiple of group_size {self.group_size}"
            )

    @property
    def own_rows(self) -> int:
        """This device's share of a batch."""
        return self.batch_size // parallel.count()

    def make_optimizer(self, precision: str) -> Optimizer:
        """For networks whose products are at `precision`."""
        scale = scale_by_soap(precision) if self.optimizer == "soap" else optax.scale_by_adam()
        return Optimizer(scale)

    def earned(self, reward: jax.Array, terminated: jax.Array, progress: jax.Array) -> jax.Array:
        """The reward in the critics' target.

        A short discount prices a fall at the few steps that it looks ahead, and not at the rest of
        the episode. The charge starts at 0, or the robot would settle for standing still.
        """
        return self.reward_scale * (reward - self.fall_cost * progress * terminated)

    def rate(self, progress: jax.Array) -> jax.Array:
        """The learning rate, `progress` of the way through training."""
        return self.learning_rate * jnp.clip(
            (1 - progress) / jnp.maximum(self.decay_share, 1e-9), 0, 1
        )


class Context(struct.PyTreeNode):
    """What the loop tells a learner about the run."""

    progress: jax.Array
    """The share of training that is done."""
    step: jax.Array
    """The steps that each env has taken."""
    seed: jax.Array
    factors: jax.Array
    """`DynamicsTable.factors`. Reading them makes a method privileged."""

    def noise(self, key: jax.Array, shape: tuple[int, ...], hold: int) -> jax.Array:
        """Standard normal exploration noise, of which most stays the same for `hold` steps."""
        fresh = jax.random.normal(key, shape)
        if hold == 1:
            return fresh
        run_key = jax.random.fold_in(jax.random.key(self.seed), 2**30)
        held_key = parallel.own_key(jax.random.fold_in(run_key, self.step // hold))
        return 0.6 * fresh + 0.8 * jax.random.normal(held_key, shape)


class Learner(Protocol):
    """Pure functions on a state of the learner's own, whose `agent` is the part that acts."""

    agent: Any

    def init(self, key: jax.Array, replay: Replay) -> Any:
        """A fresh state. `replay` gives only shapes."""

    def explore(
        self, state: Any, envs: EnvState, window: jax.Array, key: jax.Array, context: Context
    ) -> jax.Array:
        """An action for each env."""

    def observe(self, state: Any, observation: jax.Array, step: TimeStep) -> Any:
        """The state after one step of every env."""

    def sample(self, replay: Replay, key: jax.Array) -> Any:
        """The data of one round of updates, with all its random draws."""

    def update(self, state: Any, batch: Any, context: Context) -> tuple[Any, Metrics]:
        """One round of updates."""
