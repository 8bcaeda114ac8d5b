"""The exhibits that come from playing the policies: factor plots, latent plots and numbers."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ldg_jax.analysis.factors import Scan, scan_factors
from ldg_jax.analysis.geometry import Projection, tsne
from ldg_jax.analysis.groups import Group, bucket
from ldg_jax.analysis.intervals import count_seeds, estimate
from ldg_jax.analysis.latents import WORLDS, latent_metrics
from ldg_jax.analysis.page import Exhibit, Number, number
from ldg_jax.analysis.plots import COLOURS, Line, line_plots, pages, to_png, wrap
from ldg_jax.analysis.records import UNFINISHED
from ldg_jax.analysis.rollouts import FACTORS
from ldg_jax.errors import InputError
from ldg_jax.policy.storage import load_policy

_COLUMNS = 5


class Played(NamedTuple):
    """What was measured for a group, one item for each seed."""

    group: Group
    scans: list[dict[str, Scan]]
    metrics: list[dict[str, float]]
    """Empty for a method that has no latent."""


def play_group(group: Group, seeds: int, episodes: int) -> Played:
    """Plays the first `seeds` runs that can be played. Policies that act on pixels are not."""
    played = Played(group, [], [])
    for run in group.runs:
        if len(played.scans) == seeds or group.state == UNFINISHED:
            break
        with run.noting("not simulated"):
            policy = load_policy(run.name)
            if len(policy.observation_shape) != 1:
                break
            scans = scan_factors(policy, episodes)
            latents = np.concatenate([z for scan in scans.values() for z in scan.latents])
            if not np.isfinite(latents).all():
                raise InputError("its latent is not finite")
            if latents.size:
                numbers = dataclasses.asdict(latent_metrics(policy))
                probe = numbers.pop("probe")
                played.metrics.append(numbers | {f"R² {name}": probe[name] for name in probe})
            played.scans.append(scans)
    return played


def factor_plots(results: Sequence[Played], episodes: int) -> Iterator[Exhibit]:
    """Return against each factor: a row of panels for each env."""
    lines = []
    for group, scans, _ in filter(lambda played: played.scans, results):
        for factor, scan in scans[0].items():
            y = estimate([seed[factor].returns for seed in scans])
            axis = f"{factor} multiplier"
            lines.append(Line(group.env, group.label, axis, scan.values, y, shaded=scan.trained))
    caption = (
        f"Each point is from {episodes} episode{'s' * (episodes > 1)} for each seed, under "
        "the physics profile of training, with the other factors nominal. Grey marks each range "
        "that was drawn from in training; a grey line, a factor that was fixed."
    )
    labels = (played.group.label for played in results)
    return line_plots("factors", "Return against each factor", caption, "return", lines, labels)


def latent_table(results: Sequence[Played]) -> Iterator[Exhibit]:
    """The fields of `LatentMetrics`, with a row for each group."""
    rows: list[list[str | Number]] = []
    data = []
    for group, _, metrics in filter(lambda played: played.metrics, results):
        values = {name: estimate([seed[name] for seed in metrics]) for name in metrics[0]}
        names = {"env": group.env, "label": group.label}
        data += [names | {"measure": name} | value._asdict() for name, value in values.items()]
        cells = [number(value, ".2f") for value in values.values()]
        rows.append([*names.values(), Number(count_seeds([len(metrics)])), *cells])
    caption = (
        f"Over {WORLDS} worlds in which all four factors differ. The Lipschitz constant (Eq. D.1) "
        "scales with the spread of z. Lower alignment: one world's latents are more alike. Lower "
        "uniformity: worlds lie further apart. R² is that of a linear probe, on held-out worlds."
    )
    if rows:
        header = ["env", "method", "seeds", *values]
        yield Exhibit("latents", "The geometry of z", caption, data, header=header, rows=rows)


def latent_plots(results: Sequence[Played], factors: Sequence[str] | None) -> Iterator[Exhibit]:
    """For each env and factor, a column for each group's first seed: t-SNE, PCA, z through time."""
    with_latents = (played for played in results if played.metrics)
    for env, own in bucket(with_latents, lambda played: played.group.env).items():
        fixed = [f for f in FACTORS if any(np.ptp(p.scans[0][f].trained) == 0 for p in own)]
        for factor in dict.fromkeys(factors or ["mass", *fixed]):
            title = f"{env}: z along {factor}" + " (structure discovery)" * (factor in fixed)
            caption = (
                "One seed each. Seen values are those that training covered. "
                "PCA gives the share of variance in its first three components. The last row "
                f"follows the first two through an episode in which {factor} changes at the "
                "dashed line; it stops early if the robot falls."
            )
            for page in pages(own, _COLUMNS):
                columns = {played.group.label: played.scans[0][factor] for played in page}
                yield Exhibit(f"latents-{env}-{factor}", title, caption, *_figure(factor, columns))


def _figure(factor: str, columns: dict[str, Scan]) -> tuple[list[dict[str, Any]], bytes]:
    figure = Figure(figsize=(2.15 * len(columns) + 1.6, 6), layout="constrained")
    panels = figure.subplots(3, len(columns), squeeze=False, height_ratios=(1, 1, 0.7))
    ticks = np.unique(np.concatenate([scan.values for scan in columns.values()]))
    look = {"norm": LogNorm(ticks[0], ticks[-1]), "cmap": "viridis", "s": 13, "linewidths": 0}
    data = []
    for (label, scan), (top, middle, bottom) in zip(columns.items(), panels.T, strict=True):
        latents, counts = np.concatenate(scan.latents), list(map(len, scan.latents))
        values, seen = scan.values.repeat(counts), scan.seen.repeat(counts)
        project = Projection(latents)
        for axes, name, points in (
            (top, "t-SNE", tsne(latents)),
            (middle, "PCA", project(latents)),
        ):
            for chosen, marker in ((seen, "o"), (~seen, "^")):
                dots = axes.scatter(*points[chosen].T, c=values[chosen], marker=marker, **look)
            axes.set(xticks=[], yticks=[], ylabel=name if axes in panels[:, 0] else "")
            axes.spines[:].set(visible=True, color="0.75")
            data += [
                {"label": label, "plot": name, factor: value, "seen": known, "x": x, "y": y}
                for value, known, (x, y) in zip(values, seen, points, strict=True)
            ]
        top.set_title(wrap(label, 26))
        middle.set_xlabel("variance: " + ", ".join(f"{share:.0%}" for share in project.shares))
        trace = project(scan.trace)
        _draw_trace(bottom, factor, scan, trace)
        data += [
            {"label": label, "plot": "time", "step": step, "x": x, "y": y}
            for step, (x, y) in enumerate(trace)
        ]
    panels[2, 0].set_ylabel("z through time")
    markers = [Line2D([], [], color="0.4", marker=m, markersize=5, linestyle="") for m in "o^"]
    names = ["seen", "unseen", "PC 1", "PC 2"]
    figure.legend([*markers, *bottom.lines[:2]], names, loc="outside lower center", ncols=4)
    bar = figure.colorbar(dots, ax=panels[:2], label=f"{factor} multiplier", aspect=30, pad=0.02)
    bar.set_ticks(ticks, labels=[f"{tick:.3g}" for tick in ticks])
    bar.minorticks_off()
    return data, to_png(figure)


def _draw_trace(axes: Axes, factor: str, scan: Scan, trace: np.ndarray) -> None:
    for component, colour in zip(trace.T, COLOURS, strict=False):
        axes.plot(component, color=colour, linewidth=0.9)
    step, value = scan.change.change_every, getattr(scan.change, factor)[0]
    axes.axvline(step, color="0.3", linestyle="--", linewidth=0.9)
    axes.set(
        xlim=(0, 2 * step), xticks=[0, step, 2 * step], xlabel=f"step ({factor} 1 → {value:g})"
    )
    axes.locator_params("y", nbins=3)
