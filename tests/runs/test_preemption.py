"""Full disks, and what a machine that is gone leaves behind."""

import contextlib
import json
import resource
import time

import jax
import numpy as np
import pytest
from etils import epath
from tensorboardX import SummaryWriter

from ldg_jax.runs import claim
from ldg_jax.runs.checkpoints import Checkpoints
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.runs.metrics import MetricsLog, read_metrics

ROOM = 2**18


@contextlib.contextmanager
def full_disk():
    """No file can grow past `ROOM`, whether Python or TensorStore writes it."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path):
    first, second = np.random.default_rng(0).random((2, ROOM), np.float32)
    checkpoints = Checkpoints(epath.Path(tmp_path))
    checkpoints.save(1, {"x": first})
    checkpoints.close()
    checkpoints = Checkpoints(epath.Path(tmp_path))
    with full_disk():
        checkpoints.save(2, {"x": second})
        with pytest.raises(OSError, match="cannot write a checkpoint"):
            checkpoints.close()
    checkpoints = Checkpoints(epath.Path(tmp_path))
    place = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    restored = checkpoints.restore({"x": jax.ShapeDtypeStruct((ROOM,), "float32", sharding=place)})
    np.testing.assert_array_equal(restored["x"], first)
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


def test_a_full_disk_tears_no_line(tmp_path):
    run = RunDirectory(tmp_path)
    log = MetricsLog(run, 0)
    log.add({"step": 1})
    with full_disk(), pytest.raises(OSError, match=r"/metrics\.jsonl"):
        log.add({"step": 2, "x" * ROOM: 0})
    assert read_metrics(run) == [{"step": 1}]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["metrics.jsonl", "tensorboard"]


def test_events_are_the_bytes_that_tensorboardx_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1234567890.0)
    MetricsLog(RunDirectory(tmp_path), 4).add({"step": 8, "loss": 0.5})
    with SummaryWriter(tmp_path / "theirs", purge_step=5) as writer:
        writer.add_scalar("loss", 0.5, 8)
    ours, theirs = (next(tmp_path.glob(f"{n}/*")).read_bytes() for n in ("tensorboard", "theirs"))
    version = 40
    assert ours == theirs[:version] + theirs[2 * version + 2 :]  # It states the version twice.


@pytest.mark.parametrize("alive", [False, True])
def test_another_machines_claim_is_awaited_until_it_expires_or_is_renewed(
    tmp_path, monkeypatch, alive
):
    clock, path = [1000.0], tmp_path / "other.json"

    def renew():
        path.write_text(json.dumps({"machine": "elsewhere 1", "renewed": clock[0]}))

    def sleep(seconds):
        clock[0] += seconds
        if alive and clock[0] == 1020:
            renew()

    renew()
    monkeypatch.setattr(time, "time", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", sleep)
    claim.wait_for_expiry(epath.Path(tmp_path))
    assert (clock[0], path.exists()) == ((1020, True) if alive else (1120, False))
