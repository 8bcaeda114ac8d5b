"""How a figure is measured, and how a case's process reports it. Peer programs use this too."""

import dataclasses
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import jax

from ldg_jax import settings
from ldg_jax.bench.config import BenchConfig

MARK = "figure: "
"""Starts the lines of a case's output that hold a figure. Libraries print too."""
STEPS_PER_SECOND = "control steps/s"
_SLOWEST_STEP_SECONDS = 2.0


@dataclasses.dataclass(frozen=True)
class Figure:
    """One measured quantity. With no samples, `note` says why it was not measured."""

    case: str
    subject: str
    unit: str
    samples: Sequence[float]
    num_envs: int | None = None
    substeps: int | None = None
    """Physics steps in a control step."""
    note: str = ""
    peer: bool = False

    @property
    def median(self) -> float:
        """The figure that is reported."""
        return statistics.median(self.samples)


Case = Callable[[BenchConfig], Iterable[Figure]]


def time_calls(call: Callable[[], object], config: BenchConfig) -> list[float]:
    """Seconds per call in each repeat. `call` must itself wait for the device."""

    def mean_seconds(calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            call()
        return (time.perf_counter() - began) / calls

    call()  # It may compile.
    calls = math.ceil(config.seconds / mean_seconds(1))
    return [mean_seconds(calls) for _ in range(config.repeats)]


def stepping_curve(
    subject: str,
    substeps: int,
    prepare: Callable[[int], Callable[[int], object]],
    sizes: Iterable[int],
    config: BenchConfig,
) -> Iterable[Figure]:
    """Throughput at each size. `prepare(num_envs)` gives a function that takes so many steps."""
    speed = math.inf
    for size in sorted(sizes):
        figure = Figure("stepping", subject, STEPS_PER_SECOND, [], size, substeps)
        if size / speed > _SLOWEST_STEP_SECONDS and jax.default_backend() == "cpu":
            yield dataclasses.replace(figure, note=f"one step would take {size / speed:.0f} s")
            continue
        advance = prepare(size)
        advance(1)
        began = time.perf_counter()
        advance(2)
        step_seconds = (time.perf_counter() - began) / 2
        # Robots start in the air, where a step is cheap. Time them once they have landed.
        advance(min(20, math.ceil(10 * config.seconds / step_seconds)))
        steps = math.ceil(config.seconds / step_seconds)
        seconds = time_calls(lambda: advance(steps), config)  # noqa: B023
        figure = dataclasses.replace(figure, samples=[size * steps / s for s in seconds])
        speed = figure.median
        yield figure


def serve(cases: Mapping[str, Case]) -> None:
    """The main function of a program that is run as `PROGRAM CASE CONFIG_AS_JSON`."""
    name, fields = sys.argv[1:]
    config = settings.build(BenchConfig, json.loads(fields))
    for figure in cases[name](config) if name in cases else ():
        print(MARK + json.dumps(dataclasses.asdict(figure)), flush=True)


def as_argument(config: BenchConfig) -> str:
    """The second argument of such a program."""
    return json.dumps(settings.flatten(config))
