"""Gathers evaluated runs into one small result file, and plots their learning curves.

python experiments/summarize.py OUTPUT_STEM RUN...
"""

import json
import pathlib
import sys

from matplotlib.figure import Figure

from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import read_metrics

CURVE_POINTS = 40


def summary(path: str) -> dict:
    run = RunDirectory(path)
    fields, lines = run.stored_fields(), read_metrics(run)
    evaluation = json.loads((run.path / "eval" / "gymnasium.json").read_bytes())
    curve = lines[:: -max(1, len(lines) // CURVE_POINTS)][::-1]
    return {
        **{
            name: fields[name] for name in ("env", "method", "preset", "seed", "engine", "num_envs")
        },
        **{name: lines[-1][name] for name in ("step", "updates", "diverged_envs")},
        "versions": evaluation["versions"],
        "minutes": [round(line["wall_s"] / 60, 2) for line in curve],
        "training_return": [round(line["episode_return"]) for line in curve],
        "returns": {
            cell["name"]: list(map(round, cell["returns"])) for cell in evaluation["cells"]
        },
    }


def plot(runs: list[dict], path: pathlib.Path) -> None:
    envs = list(dict.fromkeys(run["env"] for run in runs))
    figure = Figure(figsize=(2.8 * len(envs), 2.6), layout="constrained")
    for axes, env in zip(figure.subplots(1, len(envs), squeeze=False)[0], envs, strict=True):
        for run in runs:
            if run["env"] == env:
                axes.plot(run["minutes"], run["training_return"])
        axes.set(title=env, xlabel="minutes", xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.25)
    figure.supylabel("training return", fontsize="medium")
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    stem, runs = pathlib.Path(sys.argv[1]), [summary(path) for path in sys.argv[2:]]
    stem.with_suffix(".json").write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")
    plot(runs, stem.with_suffix(".png"))
