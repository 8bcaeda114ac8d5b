"""Throughput against env count."""

import io
from collections.abc import Sequence

from matplotlib.figure import Figure as Canvas

from ldg_jax.bench.timing import STEPS_PER_SECOND, Figure


def plot_stepping(env: str, figures: Sequence[Figure]) -> bytes:
    """A PNG with one line for each subject. Peers are dashed, and bands span the repeats."""
    canvas = Canvas(figsize=(8, 4.5), layout="constrained")
    axes = canvas.subplots()
    for subject in dict.fromkeys(figure.subject for figure in figures):
        points = [figure for figure in figures if figure.subject == subject]
        sizes = [point.num_envs or 0 for point in points]
        style = "s--" if points[0].peer else "o-"
        (line,) = axes.loglog(sizes, [p.median for p in points], style, label=subject, markersize=4)
        lows, highs = ([pick(point.samples) for point in points] for pick in (min, max))
        axes.fill_between(sizes, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="envs", ylabel=STEPS_PER_SECOND, title=f"Stepping {env}, random actions")
    axes.grid(alpha=0.25)
    canvas.legend(loc="outside right center", frameon=False)
    file = io.BytesIO()
    canvas.savefig(file, format="png", dpi=120)
    return file.getvalue()
