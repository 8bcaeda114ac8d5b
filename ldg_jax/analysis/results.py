"""The exhibits that need no simulation: learning curves, the table of shifts, the list of runs."""

from collections.abc import Iterator, Sequence
from typing import Any

from ldg_jax.analysis.groups import Group, bearing, bucket, describe, differing, join
from ldg_jax.analysis.intervals import count_seeds, estimate, mean_curve
from ldg_jax.analysis.page import Exhibit, Number, number
from ldg_jax.analysis.plots import Line, line_plots
from ldg_jax.analysis.records import Record, Score

_ROW_NAMES = {"privileged": "{} (phase 1)", "search": "so-cma"}
"""By the evaluation's `latent` option."""


def learning_curves(groups: Sequence[Group]) -> Iterator[Exhibit]:
    """Training return against steps, and against the clock."""
    for field, x_name, unit in (("step", "steps", 1), ("wall_s", "minutes", 60)):
        lines = []
        for group in groups:
            curves = [run.curve(field, "episode_return") for run in group.runs]
            if curves := [curve for curve in curves if curve.size]:
                x, y = mean_curve(curves)
                lines.append(Line(group.env, group.label, x_name, x / unit, y))
        yield from line_plots(
            f"curves-{x_name}",
            f"Training return against {x_name}",
            "Episodes under the training physics, with exploration noise.",
            "training return",
            lines,
            (group.label for group in groups),
        )


def shift_tables(groups: Sequence[Group]) -> Iterator[Exhibit]:
    """A table for each env and referee, with a row for each group and set of options."""
    entries = [
        (group, run, score) for group in groups for run in group.runs for score in run.scores
    ]
    for (env, referee), own in bucket(
        entries, lambda e: (e[0].env, e[2].options["referee"])
    ).items():
        yield _shift_table(env, referee, own)


def _shift_table(env: str, referee: str, entries: list[tuple[Group, Record, Score]]) -> Exhibit:
    scores = [score for *_, score in entries]
    options = list(dict.fromkeys(name for score in scores for name in score.options))
    varied = [name for name in differing([score.options for score in scores]) if name != "latent"]
    searchers = {g.method for g, _, score in entries if score.options.get("latent") == "search"}

    def label(entry: tuple[Group, Record, Score]) -> str:
        group, _, score = entry
        latent = str(score.options.get("latent"))
        name = _ROW_NAMES.get(latent, "{}").format(group.method)
        name += f" ({group.method})" * (latent == "search" and len(searchers) > 1)
        return join(name, group.variant, group.state, describe(score.options, varied))

    cells = list(dict.fromkeys(score.cell for score in scores))
    table = {
        name: {
            # A seed counts once, however many of its files hold the cell.
            cell: estimate(list({run.name: score.mean for _, run, score in same}.values()))
            for cell, same in bucket(row, lambda entry: entry[2].cell).items()
        }
        for name, row in bucket(entries, label).items()
    }
    best = {cell: max(row[cell].mean for row in table.values() if cell in row) for cell in cells}
    rows: list[list[str | Number]] = [
        [name, Number(count_seeds([value.seeds for value in row.values()]))]
        + [
            number(row[c], best=len(table) > 1 and row[c].mean == best[c]) if c in row else Number()
            for c in cells
        ]
        for name, row in table.items()
    ]
    if paper := {s.cell: f"{s.paper:,.0f}" for s in scores if s.paper is not None}:
        rows.append(
            ["LDG as published", Number(), *(Number(paper.get(cell, "")) for cell in cells)]
        )
    shared = describe(
        scores[0].options, (n for n in options if n not in [*varied, "latent", "referee"])
    )
    data = [
        {"env": env, "referee": referee, "label": name, "cell": cell} | value._asdict()
        for name, row in table.items()
        for cell, value in row.items()
    ]
    caption = f"Mean return in the stored evaluations ({shared})."
    caption += " The highest in each column is bold." * (len(table) > 1)
    single_changes = {s.cell: s.shift for s in scores if s.shift != s.cell and "," not in s.shift}
    caption += "".join(f" “{cell}” is {shift}." for cell, shift in single_changes.items())
    if costs := [score.search_steps for score in scores if score.search_steps]:
        cost = sum(costs) / len(costs)
        caption += f" Before each episode, so-cma spent a mean of {cost:,.0f} steps in its physics."
    header = ["method", "seeds", *cells]
    title = f"{env}, {referee} referee"
    return Exhibit(f"shifts-{env}-{referee}", title, caption, data, header=header, rows=rows)


def _listing(name: str, title: str, caption: str, data: list[dict[str, Any]]) -> list[Exhibit]:
    rows = [[v if isinstance(v, str) else Number(f"{v:,}") for v in row.values()] for row in data]
    return [Exhibit(name, title, caption, data, header=list(data[0]), rows=rows)] if data else []


def run_list(groups: Sequence[Group]) -> list[Exhibit]:
    """Each run with its budget, and with all the fields that differ within its env."""
    data = []
    for (env, _), own in bucket(groups, lambda group: (group.env, group.runs[0].adapted)).items():
        names = differing([bearing(run.fields) for group in own for run in group.runs])
        for run in (run for group in own for run in group.runs):
            last = run.lines[-1] if run.lines else {}
            data.append(
                {"run": run.name, "env": env, "seed": str(run.fields.get("seed", ""))}
                | {"steps": round(last.get("step", 0))}
                | {"minutes": round(last.get("wall_s", 0) / 60, 1)}
                | {"config": describe(run.fields, names)}
            )
    return _listing("runs", "All runs", "With every field that differs within an env.", data)


def problem_list(records: Sequence[Record]) -> list[Exhibit]:
    """What is missing from the report, and why."""
    data = [{"run": run.name, "problem": problem} for run in records for problem in run.problems]
    return _listing("problems", "Incomplete runs", "The rest of each run is used.", data)
