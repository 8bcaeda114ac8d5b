"""The program that runs one of our cases: `python -m ldg_jax.bench.cases CASE CONFIG`."""

from collections.abc import Iterable

import jax

from ldg_jax.bench import acting, learning, seeing, startup, stepping
from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.timing import Case, Figure, serve
from ldg_jax.methods.soap import one_blas_thread


def _device(_: BenchConfig) -> Iterable[Figure]:
    yield Figure("device", jax.devices()[0].device_kind, "devices", [jax.device_count()])


if __name__ == "__main__":
    cases: dict[str, Case] = {
        "device": _device,
        "stepping": stepping.stepping,
        "update": learning.update,
        "training": learning.training,
        "scaling": learning.scaling,
        "methods": learning.methods,
        "rendering": seeing.rendering,
        "pixels": seeing.pixels,
        "adaptation": seeing.adaptation,
        "race": learning.race,
        "startup": startup.startup,
        "latency": acting.latency,
        "evaluation": acting.evaluation,
    }
    with one_blas_thread():  # As in the training loop.
        serve(cases)
