"""The exhibits of runs that `ldg adapt` made."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ldg_jax.analysis.geometry import Projection
from ldg_jax.analysis.groups import Group, bucket, join
from ldg_jax.analysis.intervals import Estimate, count_seeds, estimate, mean_curve
from ldg_jax.analysis.page import Exhibit, Number, number
from ldg_jax.analysis.plots import COLOURS, Line, grid, line_plots, pages, to_png, wrap
from ldg_jax.analysis.records import UNFINISHED
from ldg_jax.runs.directory import RunDirectory

_COLUMNS = {
    "clean_return": ("clean", ",.0f"),
    "zero_shot_return": ("zero-shot", ",.0f"),
    "adapted_return": ("adapted", ",.0f"),
    "share": ("share of clean", ".0%"),
    "distance_before": ("distance before", ".3g"),
    "distance_after": ("distance after", ".3g"),
}
_SETS = {"source": "0.78", "before": COLOURS[1], "after": COLOURS[0]}
_POINTS = 300


def adaptation_exhibits(groups: Sequence[Group]) -> Iterator[Exhibit]:
    """The table, the curves, return against intensity, and the latents."""
    finished = [group for group in groups if group.state != UNFINISHED]
    if finished:
        yield _table(finished)
    labels = list(map(_label, groups))
    for field, y_name, caption in (
        ("episode_return", "return", "Adaptation itself sees no reward."),
        ("distance", "distance", "Between held-out source and target latents."),
    ):
        lines = []
        for group in groups:
            curves = [run.curve("step", field) for run in group.runs]
            if curves := [curve for curve in curves if curve.size]:
                panel = join(group.env, group.method)
                lines.append(Line(panel, _label(group), "adaptation steps", *mean_curve(curves)))
        title = f"{y_name.capitalize()} against adaptation steps"
        yield from line_plots(f"adaptation-{y_name}", title, caption, y_name, lines, labels)
    title, caption = "Return against intensity", "Dashed lines are before adapting."
    lines = list(_intensity_lines(finished))
    yield from line_plots("adaptation-intensity", title, caption, "return", lines, labels)
    yield from _latent_plots(finished)


def _label(group: Group) -> str:
    return join(group.variant, group.state)


def _estimates(group: Group) -> dict[str, Estimate]:
    outcomes = [dict(run.outcome) for run in group.runs]
    for outcome in outcomes:
        if outcome.get("clean_return", 0) > 0 and "adapted_return" in outcome:
            outcome["share"] = outcome["adapted_return"] / outcome["clean_return"]
    samples = {name: [own[name] for own in outcomes if name in own] for name in _COLUMNS}
    return {name: estimate(values) for name, values in samples.items() if values}


def _table(groups: Sequence[Group]) -> Exhibit:
    rows: list[list[str | Number]] = []
    data: list[dict[str, Any]] = []

    def add(env: str, group: Group, values: dict[str, Estimate], seeds: str, kept: str) -> None:
        names = {"shift": group.label, "env": env}
        data.extend(names | {"measure": name} | value._asdict() for name, value in values.items())
        cells = [
            number(values[n], s) if n in values else Number() for n, (_, s) in _COLUMNS.items()
        ]
        rows.append([*names.values(), Number(seeds), *cells, Number(kept)])

    for own in bucket(groups, lambda group: group.label).values():
        estimates = list(map(_estimates, own))
        for group, values in zip(own, estimates, strict=True):
            kept = f"{sum(run.outcome.get('adapted', 0) for run in group.runs):.0f}"
            seeds = len(group.runs)
            add(group.env, group, values, count_seeds([seeds]), f"{kept} of {seeds}")
        if len(own) > 1:
            means = {
                name: Estimate(np.mean([values[name].mean for values in estimates]))
                for name in _COLUMNS
                if all(name in values for values in estimates) and "distance" not in name
            }
            add(f"mean of {len(own)} envs", own[0], means, "", "")
    header = ["shift", "env", "seeds", *(name for name, _ in _COLUMNS.values()), "kept"]
    caption = (
        "Return without the shift, and under it before and after adapting. The distance is between "
        "held-out source and target latents. Kept counts the runs that changed their policy."
    )
    return Exhibit("adaptation", "Before and after", caption, data, header=header, rows=rows)


def _intensity_lines(groups: Sequence[Group]) -> Iterator[Line]:
    points = []
    for group in groups:
        if shift := re.fullmatch(r"(\w+):(\d*\.?\d+)(?:,(distraction_seed:\d+))?", group.method):
            panel = join(group.env, shift[3])
            points.append(((panel, shift[1], _label(group)), float(shift[2]), _estimates(group)))
    for (panel, kind, label), own in bucket(points, lambda point: point[0]).items():
        for field, stage in (("adapted_return", "adapted"), ("zero_shot_return", "zero-shot")):
            known = sorted({x: values[field] for _, x, values in own if field in values}.items())
            if len(known) > 1:
                x, estimates = zip(*known, strict=True)
                y = Estimate(*np.array(estimates, float).T)
                yield Line(panel, label, f"{kind} intensity", np.array(x), y, stage)


def _read_latents(group: Group) -> dict[str, np.ndarray] | None:
    """The first seed's latents, on the principal components of all three sets together."""
    for run in group.runs:
        with run.noting("latents.npz"):
            file = io.BytesIO((RunDirectory(run.name).path / "latents.npz").read_bytes())
            stored = np.load(file, allow_pickle=False)
            sets = {name: stored[name] for name in _SETS}
            sets = {name: points[:: 1 + len(points) // _POINTS] for name, points in sets.items()}
            project = Projection(np.concatenate(list(sets.values())))
            return {name: project(points) for name, points in sets.items()}
    return None


def _latent_plots(groups: Sequence[Group]) -> Iterator[Exhibit]:
    found = [(join(g.env, g.label), sets) for g in groups if (sets := _read_latents(g))]
    for page in pages(found, 16):
        figure, all_axes = grid(len(page), spare_height=0.3)
        data = []
        for axes, (panel, sets) in zip(all_axes, page, strict=True):
            for name, points in sets.items():
                axes.scatter(
                    points[:, 0],
                    points[:, 1],
                    s=24 if name == "source" else 6,
                    color=_SETS[name],
                    alpha=0.7,
                    linewidths=0,
                )
                data += [{"panel": panel, "set": name, "x": x, "y": y} for x, y in points]
            axes.set(title=wrap(panel), xticks=[], yticks=[], xlabel="PC 1", ylabel="PC 2")
        names = ["source", "target, before", "target, after"]
        figure.legend(axes.collections, names, loc="outside lower center", ncols=3, markerscale=1.5)
        caption = "One seed each, on the principal components of the three sets together."
        yield Exhibit(
            "adaptation-latents", "Latents before and after", caption, data, to_png(figure)
        )
