"""The benchmark's settings."""

import dataclasses

from ldg_jax.envs.make import MAX_ENVS
from ldg_jax.envs.tasks import LOCOMOTION, VISUAL
from ldg_jax.physics.selection import ENGINES
from ldg_jax.settings import setting

CASES = (
    "stepping",
    "update",
    "training",
    "startup",
    "latency",
    "evaluation",
    "race",
    "rendering",
    "pixels",
    "adaptation",
)
_ON_REQUEST = ("scaling", "methods")


@dataclasses.dataclass(frozen=True)
class BenchConfig:
    """What to time, and for how long."""

    env: str = setting("ant", "The task.", choices=tuple(LOCOMOTION))
    pixel_env: str = setting("walker-walk", "The task of the pixel cases.", choices=tuple(VISUAL))
    only: tuple[str, ...] = setting(CASES, "The cases to run.", choices=CASES + _ON_REQUEST)
    engines: tuple[str, ...] | None = setting(
        None, "Engines to step. none: all that suit this machine.", choices=ENGINES
    )
    sizes: tuple[int, ...] = setting(
        (1, 16, 256, 4096, 16384), "Env counts to step.", low=1, high=MAX_ENVS
    )
    repeats: int = setting(5, "Timed repeats of each figure, after a warm-up.", low=1, high=1000)
    seconds: float = setting(0.4, "The least duration of one repeat.", above=0, high=600)
    race_seconds: float = setting(
        180.0, "How long each learner has to reach the paper's return.", above=0
    )
    profile: bool = setting(False, "Leave a JAX trace of training in OUTPUT/trace.")
    peers: str | None = setting(
        None, "A folder of peer programs to run too, such as the checkout's benchmarks/."
    )
    output: str = setting("bench", "The folder for the JSON, the plot and the trace.")
