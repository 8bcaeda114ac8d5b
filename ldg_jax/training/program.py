"""One compiled chunk for many runs and many devices.

Devices form a grid: runs are split along one side, and each run's envs along the other. The runs
that share a device are vmapped.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ldg_jax import parallel, settings
from ldg_jax.envs.make import build_env
from ldg_jax.envs.vector import VectorEnv
from ldg_jax.errors import InputError
from ldg_jax.methods.distill import Teacher
from ldg_jax.methods.learner import Metrics
from ldg_jax.training.chunk import Trainer, TrainState
from ldg_jax.training.config import TrainConfig, traced_fields

RUNS = "runs"
_SPLIT_BY_ENV = {"schedule", "replay", "envs", "window", "tally"}


class _Own(NamedTuple):
    """What differs between the runs of a program: [runs, ...]."""

    env: VectorEnv
    teacher: Teacher | None
    numbers: dict[str, Any]


def device_grid(config: TrainConfig, runs: int, devices: int) -> tuple[int, int]:
    """How many devices the runs are split over, and how many share each run."""
    across = math.gcd(runs, devices)
    groups = config.learner.batch_size // config.learner.group_size
    whole = math.gcd(config.world.num_envs, groups)
    return across, max(n for n in range(1, devices // across + 1) if whole % n == 0)


def _specs(tree: Any, *leading: str) -> Any:
    """Splits what each env has of its own, and replicates the rest."""

    def spec(path: Any, _: Any) -> PartitionSpec:
        names = [getattr(step, "name", None) for step in path]
        split = _SPLIT_BY_ENV.intersection(names[:2]) and names[-1] != "key"
        return PartitionSpec(*leading, *([parallel.AXIS] if split else []))

    return jax.tree.map_with_path(spec, tree)


class Program:
    """Runs of equal `program_key`. Their states are one `TrainState` with a leading axis."""

    def __init__(self, configs: Sequence[TrainConfig], teachers: Sequence[Teacher | None]) -> None:
        self._config = configs[0]
        grid = device_grid(configs[0], len(configs), jax.device_count())
        if math.prod(grid) < jax.device_count() and jax.process_count() > 1:
            raise InputError(
                f"num_envs and batch_size / group_size must be multiples of the "
                f"{jax.device_count() // grid[0]} devices that share a run"
            )
        self.mesh = Mesh(np.reshape(jax.devices()[: math.prod(grid)], grid), (RUNS, parallel.AXIS))
        each = [traced_fields(config) for config in configs]
        # The numbers that all runs share stay constants, which the compiler can fold.
        differing = [name for name in each[0] if name == "seed" or len({f[name] for f in each}) > 1]
        own = [
            _Own(build_env(c.world, c.seed), teacher, {name: fields[name] for name in differing})
            for c, teacher, fields in zip(configs, teachers, each, strict=True)
        ]
        columns = zip(*map(jax.tree.leaves, own), strict=True)
        stacked = jax.tree.unflatten(jax.tree.structure(own[0]), map(_stacked_on_host, columns))
        self._own = jax.device_put(stacked, self._placed(_specs(stacked, RUNS)))

        # The specs need only the state's structure, which one run on one device has too.
        first = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape[1:], x.dtype), self._own)
        one = jax.jit(self._init_one)
        self._shapes = one.eval_shape(first)
        self._state_specs = _specs(self._shapes, RUNS)
        self._init = self._spread(one, (), self._state_specs)
        self.chunk = self._spread(
            self._chunk_one, (self._state_specs,), (self._state_specs, PartitionSpec(RUNS))
        )
        self.arguments = (self._own,)

    def first_state(self) -> TrainState:
        """Every run before its first step."""
        return self._init(self._own)

    def one_run(self) -> TrainState:
        """The shapes and placement of one run's state, as `take` gives and `joined` takes it."""
        return jax.tree.map(
            lambda leaf, place: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=place),
            self._shapes,
            self._placed(_specs(self._shapes)),
        )

    def take(self, states: TrainState, run: int) -> TrainState:
        """One run's state. On a single host it is a view of host arrays."""
        if jax.process_count() == 1:
            return jax.tree.map(lambda leaf: np.asarray(leaf)[run, ...], states)
        return jax.jit(_take, out_shardings=self._placed(_specs(self._shapes)))(states, run)

    def joined(self, states: Sequence[TrainState]) -> TrainState:
        """The runs' states, stacked."""
        return jax.jit(_stack, out_shardings=self._placed(self._state_specs))(*states)

    def _placed(self, specs: Any) -> Any:
        return jax.tree.map(lambda spec: NamedSharding(self.mesh, spec), specs)

    def _trainer(self, own: _Own) -> Trainer:
        fields = settings.flatten(self._config) | own.numbers
        return Trainer(self._config, own.teacher, fields)

    def _init_one(self, own: _Own) -> TrainState:
        return self._trainer(own).init(own.env, jax.random.PRNGKey(own.numbers["seed"]))

    def _chunk_one(self, own: _Own, state: TrainState) -> tuple[TrainState, Metrics]:
        return self._trainer(own).chunk(own.env, state)

    def _spread(self, function: Callable[..., Any], in_specs: tuple, out_specs: Any) -> Any:
        def on_one_device(own: _Own, *states: TrainState) -> Any:
            if len(own.numbers["seed"]) == 1:  # Under vmap, a branch would run both its sides.
                return _stack(function(*_take((own, *states), 0)))
            # The runs are at the same cycle. Loops whose bounds vmap could not see to be equal
            # would copy the replay at every turn.
            return jax.vmap(
                lambda own, *each: function(
                    own,
                    *(s.replace(cycle=all_.cycle[0]) for s, all_ in zip(each, states, strict=True)),
                )
            )(own, *states)

        spread = jax.shard_map(
            on_one_device,
            mesh=self.mesh,
            in_specs=(_specs(self._own, RUNS), *in_specs),
            out_specs=out_specs,
            check_vma=False,
        )
        return jax.jit(
            spread if self.mesh.size > 1 else on_one_device,
            donate_argnums=range(1, 1 + len(in_specs)),
            out_shardings=self._placed(out_specs),
        )


def _stacked_on_host(leaves: Sequence[Any]) -> np.ndarray:
    """In JAX's own types, as hosts check what they place against each other's."""
    array = np.stack(leaves)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype))


def _take(tree: Any, run: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[run], tree)


def _stack(*trees: Any) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
