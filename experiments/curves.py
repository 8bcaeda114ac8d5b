"""Plots each seed's training return against the clock, from a file of `summarize.py`.

python experiments/curves.py RESULTS.json
"""

import json
import pathlib
import sys

from matplotlib.figure import Figure

from ldg_jax.envs.tasks import LOCOMOTION

if __name__ == "__main__":
    path = pathlib.Path(sys.argv[1])
    runs = [run for run in json.loads(path.read_bytes()) if run["preset"] == "default"]
    figure = Figure(figsize=(2.8 * len(LOCOMOTION), 2.6), layout="constrained")
    for axes, env in zip(figure.subplots(1, len(LOCOMOTION)), LOCOMOTION, strict=True):
        for run in runs:
            if run["env"] == env:
                axes.plot(run["minutes"], run["training_return"], label=f"seed {run['seed']}")
        axes.set(title=env, xlabel="minutes", xlim=(0, None), ylim=(0, None))
        axes.grid(alpha=0.25)
        axes.legend(loc="lower right", frameon=False, fontsize="small")
    figure.supylabel("training return", fontsize="medium")
    figure.savefig(path.with_suffix(".png"), dpi=110)
