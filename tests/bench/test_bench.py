"""What the benchmark reports, not how fast anything is."""

import json

import pytest

from ldg_jax.bench import timing
from ldg_jax.bench.config import BenchConfig
from ldg_jax.cli.main import run


def test_throughput_leaves_out_compiling_and_skips_sizes_that_are_too_slow(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])

    def prepare(size):
        compiling = [60.0]

        def advance(steps):
            clock[0] += steps * size / 100 + (compiling.pop() if compiling else 0)

        return advance

    small, large, huge = timing.stepping_curve("fake", 5, prepare, [64, 1, 4096], BenchConfig())
    assert [*small.samples, *large.samples] == pytest.approx([100] * 10)
    assert (huge.samples, huge.note) == ([], "one step would take 41 s")


def test_the_command_writes_a_table_json_and_a_plot_and_reports_a_failed_peer(tmp_path, capsys):
    (tmp_path / "peer_broken.py").write_text('raise ImportError("no simulator for " + "stepping")')
    flags = "--env=hopper --only=stepping --engines=native --sizes=1,4 --repeats=2 --seconds=0.01"
    assert run(["bench", *flags.split(), f"--output={tmp_path}", f"--peers={tmp_path}"]) == 1
    assert "failed: ImportError: no simulator for stepping" in capsys.readouterr().out
    record = json.loads(next(tmp_path.glob("hopper-*.json")).read_text())
    assert record["hardware"]["device"] == "cpu"
    assert {"jax", "mujoco", "python"} <= set(record["versions"])
    assert [(f["subject"], f["num_envs"], len(f["samples"])) for f in record["figures"]] == [
        ("native exact", 1, 2),
        ("native exact", 4, 2),
        ("native fast", 1, 2),
        ("native fast", 4, 2),
        ("peer_broken", None, 0),
    ]
    assert next(tmp_path.glob("hopper-*.png")).read_bytes().startswith(b"\x89PNG")
