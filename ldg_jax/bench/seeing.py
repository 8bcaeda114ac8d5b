"""The pixel side: rendering, training from frames, and one adaptation."""

import functools
import tempfile
import time
from collections.abc import Callable, Iterable

import jax

from ldg_jax.adaptation.run import adapt
from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.learning import Run
from ldg_jax.bench.startup import peak_memory, seconds_to_first_step
from ldg_jax.bench.timing import Figure, time_calls
from ldg_jax.envs.make import make_env
from ldg_jax.envs.perception import Camera
from ldg_jax.policy.storage import PRETRAINED
from ldg_jax.training.memory import replay_bytes

FRAMES_PER_SECOND = "84×84 frames/s"


def rendering(config: BenchConfig) -> Iterable[Figure]:
    """From joint positions to frames, kinematics included, on the task's random first poses."""
    draw: Callable[..., jax.Array] = jax.jit(Camera.__call__)
    for size in (64,) if jax.default_backend() == "cpu" else (1024, 8192):
        env = make_env(config.pixel_env, num_envs=size, pixels=True, table_rows=2)
        episode = jax.jit(env.reset)(jax.random.key(0)).episode
        call = functools.partial(draw, env.sensor, episode.physics.qpos, episode.goal)
        seconds = time_calls(lambda: call().block_until_ready(), config)  # noqa: B023
        speeds = [size / each for each in seconds]
        yield Figure(
            "rendering", "ray caster", FRAMES_PER_SECOND, speeds, size, note=config.pixel_env
        )


def pixels(config: BenchConfig) -> Iterable[Figure]:
    """DrQ-v2's speed, and the peak memory of the real command with its replay and a checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        flags = [f"--env={config.pixel_env}", "--method=drqv2"]
        seconds_to_first_step(flags, f"{folder}/run", f"{folder}/cache")
    run = Run(config.pixel_env, method="drqv2", warmup_steps=0, steps=10**9)
    yield run.speed("pixels", config)
    note = f"{replay_bytes(run.config) / 1e6:,.0f} MB of it replay; with one checkpoint"
    yield Figure("memory", "drqv2, host peak", "MB", [peak_memory() / 1e6], note=note)


def adaptation(config: BenchConfig) -> Iterable[Figure]:
    """The slowest default adaptation of each kind, with its compile time and its scoring."""
    for env, shift in ((config.pixel_env, "camera:1"), (config.env, "sensor_gain:0.3")):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            adapt(PRETRAINED + env, shift=shift, workdir=folder, progress=False)
            yield Figure("adaptation", env, "s", [time.perf_counter() - began], note=shift)
