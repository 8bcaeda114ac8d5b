"""Copies runs' policies into the package, as `pretrained:ENV`.

python experiments/ship.py RUN...
"""

import io
import json
import pathlib
import sys

import numpy as np

from ldg_jax.runs.directory import RunDirectory

SHIPPED = pathlib.Path(__file__).parents[1] / "ldg_jax" / "pretrained"

if __name__ == "__main__":
    for run in sys.argv[1:]:
        arrays = dict(np.load(io.BytesIO(RunDirectory(run).policy.read_bytes())))
        config = json.loads(arrays["about"].tobytes())["config"]
        if config["pixels"]:  # Half precision keeps each under 1 MB.
            arrays |= {name: x.astype(np.float16) for name, x in arrays.items() if x.ndim > 1}
        np.savez(SHIPPED / f"{config['env']}.npz", **arrays)
