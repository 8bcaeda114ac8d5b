import subprocess
import sys

RUN_IO = """
import json, os, pathlib, shutil

import jax, numpy as np, pytest

from ldg_jax import InputError
from ldg_jax.runs.checkpoints import Checkpoints
from ldg_jax.runs.claim import claim
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import MetricsLog, read_metrics

run, stored = RunDirectory("gs://stand-in/run"), pathlib.Path("stand-in/run")
assert run.stored_fields() is None

# Another process's claim is seen, though this one has listed the folder before.
with claim(run.claims):
    (own,) = run.claims.glob("*.json")
    shutil.copy(stored / "claims" / own.name, stored / "claims/other.json")
    assert len(list(run.claims.glob("*.json"))) == 2
with pytest.raises(InputError, match="in use"), claim(run.claims):
    pass

log = MetricsLog(run, 0)
for step in (1, 2, 3):
    log.add({"step": step}, may_wait=True)
assert read_metrics(run) == [{"step": 1}]
log.flush()
assert len(read_metrics(run)) == 3
MetricsLog(run, 1).add({"step": 2, "again": 1})
assert read_metrics(run) == [{"step": 1}, {"step": 2, "again": 1}]

# With no rename, only a last object marks a checkpoint as whole.
checkpoints = Checkpoints(run.checkpoints)
checkpoints.save(1, {"x": np.arange(3.0)})
checkpoints.close()
shutil.copytree(stored / "checkpoints/1", stored / "checkpoints/2")
(stored / "checkpoints/2/commit_success.txt").unlink()
checkpoints = Checkpoints(run.checkpoints)
assert checkpoints.latest_step() == 1
place = jax.sharding.SingleDeviceSharding(jax.devices()[0])
shapes = {"x": jax.ShapeDtypeStruct((3,), "float32", sharding=place)}
assert checkpoints.restore(shapes)["x"].tolist() == [0, 1, 2]
checkpoints.save(2, {"x": np.ones(3)})
checkpoints.close()
assert Checkpoints(run.checkpoints).restore(shapes)["x"].tolist() == [1, 1, 1]
assert os.listdir(stored / "checkpoints") == ["2"]
"""


def test_claims_logs_and_half_written_checkpoints_in_an_object_store(cloud, offline):
    path = f"{cloud['STAND_INS']}:{cloud.get('PYTHONPATH', '')}"
    command, env = [*offline, sys.executable, "-c", RUN_IO], cloud | {"PYTHONPATH": path}
    subprocess.run(command, env=env, cwd=cloud["STAND_IN_BUCKETS"], check=True)
