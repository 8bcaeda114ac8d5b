"""Gathers the verdicts of the adaptations in sweep directories into one small result file.

python experiments/verdicts.py OUTPUT.json SWEEP...
"""

import json
import pathlib
import sys
import urllib.parse

from ldg_jax.runs.directory import RunDirectory, is_adaptation


def verdicts(sweep: pathlib.Path) -> list[dict]:
    found = []
    for run in map(RunDirectory, sorted(path.parent for path in sweep.glob("*/finished.json"))):
        if is_adaptation(fields := run.stored_fields()):
            verdict = json.loads(run.finished.read_bytes())
            numbers = {n: round(v, 4) if isinstance(v, float) else v for n, v in verdict.items()}
            names = {"sweep": sweep.name, "trial": urllib.parse.unquote(run.path.name)}
            found.append(names | {"env": fields["env"], "shift": fields["shift"]} | numbers)
    return found


if __name__ == "__main__":
    rows = [row for sweep in sys.argv[2:] for row in verdicts(pathlib.Path(sweep))]
    pathlib.Path(sys.argv[1]).write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")
