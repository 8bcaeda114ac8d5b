"""dm_control's own OpenGL renderer: OSMesa on a CPU, unless MUJOCO_GL names another."""

from collections.abc import Iterable

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.seeing import FRAMES_PER_SECOND
from ldg_jax.bench.timing import Figure, serve, time_calls
from ldg_jax.evaluation.control_referee import load_suite_env


def rendering(config: BenchConfig) -> Iterable[Figure]:
    env = load_suite_env(config.pixel_env, 0, opengl=True)
    env.reset()
    speeds = [1 / s for s in time_calls(lambda: env.physics.render(84, 84, camera_id=0), config)]
    yield Figure("rendering", "dm_control", FRAMES_PER_SECOND, speeds, 1, note=config.pixel_env)


if __name__ == "__main__":
    serve({"rendering": rendering})
