"""Gathers evaluated runs into one small result file, with every episode's return.

python experiments/summarize.py OUTPUT.json RUN...

A task that is in the file, and not among the runs, stays as it is.
"""

import json
import pathlib
import sys

from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import read_metrics

CURVE_POINTS = 40
FIELDS = ("env", "method", "preset", "seed", "damping_range", "latent_size", "history")


def scores(evaluation: dict) -> dict:
    cells = evaluation["cells"]
    found = {name: evaluation["options"][name] for name in ("referee", "profile", "latent")}
    if found["latent"] == "search":
        found["search_steps"] = {cell["name"]: round(cell["search_steps"]) for cell in cells}
    return found | {"returns": {cell["name"]: list(map(round, cell["returns"])) for cell in cells}}


def summary(path: str) -> dict:
    run = RunDirectory(path)
    fields, lines = run.stored_fields(), read_metrics(run)
    evaluations = [json.loads(file.read_bytes()) for file in sorted(run.path.glob("eval/*.json"))]
    curve = lines[:: -max(1, len(lines) // CURVE_POINTS)][::-1]
    return {
        **{name: fields[name] for name in FIELDS},
        **{name: lines[-1][name] for name in ("step", "updates", "diverged_envs")},
        "versions": evaluations[0]["versions"],
        "minutes": [round(line["wall_s"] / 60, 2) for line in curve],
        "training_return": [round(line["episode_return"]) for line in curve],
        "evaluations": list(map(scores, evaluations)),
    }


if __name__ == "__main__":
    output, runs = pathlib.Path(sys.argv[1]), [summary(path) for path in sys.argv[2:]]
    earlier = json.loads(output.read_bytes()) if output.exists() else []
    runs += [run for run in earlier if run["env"] not in {new["env"] for new in runs}]
    output.write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")
