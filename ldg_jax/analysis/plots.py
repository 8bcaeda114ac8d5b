"""The look of the figures, and the one kind of line plot that most of them are."""

import contextlib
import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ldg_jax.analysis.groups import bucket, join
from ldg_jax.analysis.intervals import Estimate, count_seeds
from ldg_jax.analysis.page import Exhibit

Item = TypeVar("Item")

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_DASHES = ("-", "-.", ":")
_COLUMNS, _PANELS = 4, 16
_STYLE = {
    "text.parse_math": False,  # A $ in a user's name is a $.
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
}


class Line(NamedTuple):
    """One series of a line plot."""

    panel: str
    label: str
    x_name: str
    x: np.ndarray
    y: Estimate
    stage: str = ""
    """Tells apart the lines of one label, which share a colour. `zero-shot` is dashed."""
    shaded: tuple[float, float] | None = None
    """A range of x to mark."""


def style() -> contextlib.AbstractContextManager:
    """The settings under which every figure is drawn, whatever the user's own are."""
    return matplotlib.style.context(["default", _STYLE])


def wrap(text: str, width: int = 32) -> str:
    """`text` in at most three lines."""
    return textwrap.fill(text, width, max_lines=3, placeholder="…")


def pages(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """`items` in runs of `size`, so that no figure grows beyond reading."""
    return (items[start : start + size] for start in range(0, len(items), size))


def grid(count: int, spare_height: float = 0.0) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, in rows of four."""
    columns, rows = min(count, _COLUMNS), -(-count // _COLUMNS)
    size = (max(2.7 * columns, 4.6), (2.3 if columns > 1 else 3) * rows + spare_height)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def to_png(figure: Figure) -> bytes:
    """The figure, at a resolution for print."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=180, pil_kwargs={"compress_level": 3})
    return file.getvalue()


def line_plots(
    name: str, title: str, caption: str, y_name: str, lines: Sequence[Line], labels: Iterable[str]
) -> Iterator[Exhibit]:
    """Figures with a panel for each `panel` and `x_name`. The order of `labels` sets colours."""
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    for panels in pages(list(bucket(lines, lambda s: (s.panel, s.x_name)).values()), _PANELS):
        shown = sorted((s for panel in panels for s in panel), key=lambda s: places[s.label])
        entries = bucket(shown, lambda line: (line.label, line.stage))
        names = [_legend_entry(same) for same in entries.values()]
        across = max(1, 38 * min(len(panels), _COLUMNS) // (max(map(len, names)) + 8))
        figure, all_axes = grid(len(panels), 0.1 + 0.2 * -(-len(names) // across))
        handles = {}
        for axes, panel in zip(all_axes, panels, strict=True):
            for line in panel:
                handles[line.label, line.stage] = _draw(axes, line, places[line.label])
            _finish(axes, panel, y_name)
        ordered = [handles[entry] for entry in entries]
        figure.legend(ordered, names, loc="outside lower center", ncols=across)
        data = [row for line in shown for row in _rows(line, y_name)]
        yield Exhibit(name, title, caption, data, to_png(figure))


def _legend_entry(lines: list[Line]) -> str:
    seeds = count_seeds(np.hstack([line.y.seeds for line in lines]))
    return wrap(
        f"{name} ({seeds})" if (name := join(lines[0].label, lines[0].stage)) else seeds, 60
    )


def _draw(axes: Axes, line: Line, place: int) -> Any:
    turn, colour = divmod(place, len(COLOURS))
    look: dict[str, Any] = {"color": COLOURS[colour], "marker": "o" if len(line.x) < 12 else ""}
    dashes = "--" if line.stage == "zero-shot" else _DASHES[turn % len(_DASHES)]
    if line.y.low is not None:
        axes.fill_between(line.x, line.y.low, line.y.high, color=look["color"], alpha=0.18, lw=0)
    return axes.plot(line.x, line.y.mean, linestyle=dashes, **look)[0]


def _finish(axes: Axes, panel: list[Line], y_name: str) -> None:
    for low, high in {line.shaded for line in panel if line.shaded}:
        axes.axvspan(low, high, facecolor="#0000000d", edgecolor="#00000040", lw=0.8, zorder=0)
    axes.set(title=wrap(panel[0].panel), xlabel=panel[0].x_name)
    if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
        axes.set_ylabel(y_name)
    if axes.get_xlim()[1] >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.update_datalim([(panel[0].x[0], 0)])
    axes.locator_params(nbins=5)
    axes.grid()


def _rows(line: Line, y_name: str) -> Iterator[dict[str, Any]]:
    names = {"panel": line.panel, "label": join(line.label, line.stage)}
    for x, mean, low, high, seeds in np.broadcast(line.x, *line.y):
        low, high = (low, high) if seeds > 1 else (None, None)
        point = {"axis": line.x_name, "x": x, y_name: mean, "low": low, "high": high}
        yield names | point | {"seeds": int(seeds)}
