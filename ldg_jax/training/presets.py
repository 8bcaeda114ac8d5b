"""The values of the fields that a user does not give, by preset, task and hardware."""

import pathlib
from collections.abc import Mapping

import jax

from ldg_jax import settings
from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.task import Task
from ldg_jax.envs.tasks import TASKS
from ldg_jax.methods.registry import get_method
from ldg_jax.physics.selection import resolve_engine
from ldg_jax.training import recipes
from ldg_jax.training.config import TrainConfig, build_config, parse_fields
from ldg_jax.training.papers import paper_fields
from ldg_jax.training.recipes import Fields

_LEAST_REPLAY_PER_ENV = 500


def _has_fast_bfloat16(backend: str) -> bool:
    """Whether matrix products are faster in bfloat16 on this hardware, under this JAX."""
    if backend != "cpu":
        device = jax.local_devices()[0]
        return float(getattr(device, "compute_capability", 8)) >= 8
    cpuinfo = pathlib.Path("/proc/cpuinfo")
    has_instructions = cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return has_instructions and jax.__version_info__ >= (0, 12)


def _own_task_recipe(task: Task) -> Fields:
    """For a task that nobody has tuned. What is a length of time follows its control period."""

    def steps_in(seconds: float) -> int:
        return max(1, round(seconds / task.control_period))

    return {
        "steps": 1_500_000,
        "actor_layers": (128, 128),
        "learning_rate": 7e-4,
        "discount": 1 - 1 / max(steps_in(1.5), 10),
        "n_step": min(steps_in(0.08), 10),
        "noise_hold": steps_in(0.06),
        "pessimism": 0.5,
        "target_entropy": -0.5,
        "initial_temperature": 0.02,
        "reward_scale": 0.05,
    }


def _recipe(world: EnvConfig, method: str, preset: str, pixels: bool, backend: str) -> Fields:
    env = world.env
    if preset == "paper":
        return paper_fields(env, method, pixels)
    fields: Fields = {"precision": "bfloat16" if _has_fast_bfloat16(backend) else "float32"}
    fields |= recipes.BY_TASK.get(env, {}) if env in TASKS else _own_task_recipe(world.task())
    if pixels:
        fields |= recipes.PIXELS
    if method == "distill":
        fields |= recipes.DISTILL
        fields["steps"] = recipes.DISTILL_STEPS.get(env, fields["steps"])
    if backend != "cpu":
        fields |= recipes.PIXELS_ON_ACCELERATORS if pixels else recipes.ON_ACCELERATORS
    if preset == "tiny":
        return fields | recipes.TINY | (recipes.TINY_PIXELS if pixels else {})
    return fields | (recipes.ROBUST if preset == "robust" else {})


def resolve(given: Mapping[str, object], backend: str | None = None) -> TrainConfig:
    """The config with the `given` fields, and the preset's values for the others.

    `backend` is JAX's default one. Naming "cpu" keeps this from opening an accelerator.
    """
    backend = backend or jax.default_backend()
    given = parse_fields(given)
    defaults = {name: field.default for name, field in settings.declared(TrainConfig).items()}
    chosen = defaults | given
    method = get_method(chosen)
    world = EnvConfig(env=chosen["env"])  # A new run takes a robot's files as they are now.
    given["robot_id"] = world.robot_id
    recipe = _recipe(world, chosen["method"], chosen["preset"], method.pixels, backend)
    fields = defaults | recipe | dict(method.defaults)
    # Sizes that the user left alone follow those that they gave.
    num_envs, steps = (fields | given)["num_envs"], (fields | given)["steps"]
    fields["replay_size"] = max(fields["replay_size"], _LEAST_REPLAY_PER_ENV * num_envs)
    fields["warmup_steps"] = min(fields["warmup_steps"], steps // 2)
    return build_config(fields | given | {"engine": resolve_engine(chosen["engine"], backend)})


def teacher_fields(student: TrainConfig) -> Fields:
    """The given fields of the first stage of `distill`: SAC on the state of the same world."""
    world = student.world
    fields = {
        "env": world.env,
        "method": "sac_dr",
        "preset": "tiny" if student.preset == "tiny" else "default",
        "seed": student.seed,
        "engine": world.engine,
        "profile": world.profile,
        "action_repeat": world.action_repeat,
        "anchor_share": world.anchor_share,
        "table_rows": world.table_rows,
    }
    return fields | ({"steps": student.pixel.teacher_steps} if student.pixel.teacher_steps else {})
