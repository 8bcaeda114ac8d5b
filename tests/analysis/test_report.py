"""Reports on directories that are written here, with numbers that are known."""

import base64
import csv
import json
import re

import numpy as np
import pytest

from ldg_jax import InputError
from ldg_jax.analysis.groups import group_adapted, group_trained
from ldg_jax.analysis.records import Record
from ldg_jax.analysis.report import report
from ldg_jax.cli.report import COMMAND
from ldg_jax.runs.directory import RunDirectory


def write_run(path, lines, outcome, **fields):
    run = RunDirectory(path)
    run.store_fields(fields)
    run.metrics.write_text("".join(json.dumps(line) + "\n" for line in lines))
    if outcome is not None:
        run.mark_finished(outcome)
    return path


def trained(path, level=1, finished=True, **fields):
    lines = [{"step": s, "wall_s": 6 * s, "episode_return": level * s} for s in (10, 20)]
    fields = {"env": "ant", "method": "ldg", "seed": 0} | fields
    return write_run(path, lines, lines[-1] if finished else None, **fields)


def evaluated(run, name, mean, referee="batched", **options):
    (run / "eval").mkdir(exist_ok=True)
    cells = [{"name": "ID", "shift": "nominal", "mean": mean, "paper": None}]
    cells[0]["search_steps"] = 1234 if options.get("latent") == "search" else None
    stored = {"options": {"referee": referee, "episodes": None} | options, "cells": cells}
    (run / "eval" / f"{name}.json").write_text(json.dumps(stored))


def adapted(path, env, shift, seed, clean, zero_shot, after):
    lines = [{"step": step, "wall_s": step, "distance": 1 / (1 + step)} for step in range(5)]
    outcome = {"adapted": True, "distance_before": 1.0, "distance_after": 0.2}
    if clean:
        lines[0]["episode_return"], lines[4]["episode_return"] = zero_shot, after
        outcome |= {"clean_return": clean, "zero_shot_return": zero_shot, "adapted_return": after}
    write_run(path, lines, outcome, source=f"runs/{env}", env=env, shift=shift, seed=seed)
    source = np.random.default_rng(seed).normal(size=(50, 6))
    np.savez(path / "latents.npz", source=source, before=source + 5, after=source)


def read(page, name, *columns):
    with open(page.parent / f"{name}.csv", newline="") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def test_a_sweep_is_averaged_over_seeds_and_never_over_referees_or_options(tmp_path):
    for seed, mean in enumerate((100, 300)):
        run = trained(tmp_path / f"ldg{seed}", level=1 + 2 * seed, seed=seed)
        evaluated(run, "a", mean)
        evaluated(run, "again", mean)
    evaluated(run, "b", 7, referee="gymnasium")
    evaluated(run, "c", 9, episodes=5)
    rma = trained(tmp_path / "rma", method="rma")
    for mean, latent in enumerate(("history", "privileged", "search")):
        evaluated(rma, latent, mean, latent=latent)
    page = report(tmp_path, tmp_path / "rma", output=tmp_path / "out", seeds=0)

    assert "left out" not in page.read_text()
    assert read(page, "shifts-ant-batched", "label", "mean", "low", "high", "seeds") == [
        ("ldg", "200.0", "100.0", "300.0", "2"),
        ("ldg, episodes=5", "9.0", "", "", "1"),
        ("rma", "0.0", "", "", "1"),
        ("rma (phase 1)", "1.0", "", "", "1"),
        ("so-cma", "2.0", "", "", "1"),
    ]
    assert read(page, "shifts-ant-gymnasium", "mean") == [("7.0",)]
    curve = read(page, "curves-minutes", "label", "x", "training return")
    assert curve[:2] == [("ldg", "1.0", "20.0"), ("ldg", "2.0", "40.0")]
    text = page.read_text()
    assert ">1 seed<" in text
    assert "1,234 steps" in text
    assert base64.b64encode((page.parent / "curves-steps.png").read_bytes()).decode() in text
    assert all(source.startswith("data:") for source in re.findall(r'src="(.*?)"', text))


def test_groups_are_named_by_the_fields_that_tell_them_apart():
    def labels(*configs):
        base = {"env": "ant", "method": "ldg", "seed": 0, "steps": 5, "preset": "default"}
        groups = group_trained([Record("", base | {"history": 50} | own) for own in configs])
        return [(group.label, len(group.runs)) for group in groups]

    assert labels({}, {"seed": 1, "checkpoint_seconds": 3, "added_later": 1}) == [("ldg", 2)]
    assert labels({}, {"method": "rma", "steps": 9}) == [("ldg", 1), ("rma", 1)]
    assert labels({"history": 100}, {}) == [("ldg, history=50", 1), ("ldg, history=100", 1)]
    ablation = labels({}, {"history": 10}, {"method": "vae"})
    assert ablation == [("ldg", 1), ("ldg, history=10", 1), ("vae", 1)]
    held = {"mass_range": [1]}
    assert len(labels(held, held | {"method": "vae"}, {"mass_range": None})) == 3
    assert labels({}, {"preset": "paper", "steps": 9})[1] == ("ldg, preset=paper", 1)
    fixed = labels({"mass_range": None}, {"mass_range": [1.0]})
    assert fixed == [("ldg", 1), ("ldg, mass_range=1", 1)]


def test_adapted_runs_are_grouped_by_their_kind_of_source():
    runs = [
        Record("", {"source": f"{env}-{agent}-seed{seed}", "env": env, "shift": None, "seed": seed})
        for env in ("cup", "reach")
        for agent in ("sac", "svea")
        for seed in (0, 1)
    ]
    found = [(group.variant, len(group.runs)) for group in group_adapted(runs)]
    assert found == [("source=ENV-sac", 2), ("source=ENV-svea", 2)] * 2


def test_unfinished_and_damaged_runs_are_listed(tmp_path):
    damage = {
        "config.yaml": "{",
        "metrics.jsonl": "[1]",
        "finished.json": "",
        "eval/a.json": '{"options": {"referee": "batched"}, "cells": [{"mean": NaN}]}',
    }
    for seed, (name, text) in enumerate(damage.items()):
        evaluated(trained(tmp_path / str(seed), seed=seed), "a", seed)
        (tmp_path / str(seed) / name).write_text(text)
    evaluated(trained(tmp_path / "4", seed=4, finished=False), "a", 1000)
    evaluated(trained(tmp_path / "5", seed=1), "a", 1000)
    page = report(tmp_path)

    found = {
        (run[-1], text.split(":")[0]) for run, text in read(page, "problems", "run", "problem")
    }
    assert found >= {*zip("012345", [*damage, "unfinished", "left out"], strict=True)}
    assert ("1", "not simulated") in found
    assert read(page, "shifts-ant-batched", "mean", "seeds") == [("1.5", "2")]
    assert set(read(page, "curves-steps", "label")) == {("ldg",), ("ldg, unfinished",)}


def test_users_text_stays_text_and_a_new_report_replaces_only_the_last(tmp_path):
    method, output = r"=SUM(1)<script>$\nope$", tmp_path / "out"
    run = trained(tmp_path / "<b>run", method=method, env="../$^^$/robot.xml")
    evaluated(run, "a", -5)
    page = report(run, output=output, seeds=0)
    assert "&lt;script&gt;" in page.read_text()
    assert not re.search("<script>|<b>run", page.read_text())
    assert read(page, "shifts-robot-xml-batched", "label", "mean") == [(f"'{method}", "-5.0")]

    (output / "mine.csv").touch()
    (run / "eval" / "a.json").unlink()
    report(run, output=output, seeds=0)
    assert (output / "mine.csv").exists()
    assert not list(output.glob("shifts*"))


def test_adapted_runs(tmp_path):
    adapted(tmp_path / "a", "cup", "background:1", 0, 1000, 100, 700)
    adapted(tmp_path / "b", "cup", "background:1", 1, 1000, 300, 900)
    adapted(tmp_path / "c", "cup", "background:0.5", 0, 1000, 600, 950)
    adapted(tmp_path / "d", "reach", "background:1", 0, 10, 1, 4)
    adapted(tmp_path / "e", "reach", None, 0, None, None, None)
    (tmp_path / "e" / "latents.npz").write_bytes(b"cut")
    page = report(tmp_path)

    assert page.parent.relative_to(tmp_path).name == "report"
    table = {row[:3]: row[3] for row in read(page, "adaptation", "shift", "env", "measure", "mean")}
    assert float(table["background:1", "cup", "share"]) == pytest.approx(0.8)
    assert float(table["background:1", "mean of 2 envs", "share"]) == pytest.approx(0.6)
    assert table["no shift", "reach", "distance_after"] == "0.2"
    assert read(page, "adaptation-intensity", "label", "x", "return") == [
        ("adapted", "0.5", "950.0"),
        ("adapted", "1.0", "800.0"),
        ("zero-shot", "0.5", "600.0"),
        ("zero-shot", "1.0", "200.0"),
    ]
    curves = read(page, "adaptation-return", "panel", "x", "return")
    assert ("cup, background:1", "4.0", "800.0") in curves
    points = read(page, "adaptation-latents", "set", "x")
    source, before, after = (
        np.array([float(x) for own, x in points if own == name])
        for name in ("source", "before", "after")
    )
    np.testing.assert_allclose(after, source)
    assert abs(before - source).min() > 10
    assert [text[:11] for (text,) in read(page, "problems", "problem")] == ["latents.npz"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "usage: ldg report RUN..."),
        (["run", "typo"], "no run or sweep directory at typo"),
        (["empty"], "holds none"),
        (["pretrained:ants"], "did you mean 'ant'"),
        (["run", "--factors=mas"], "did you mean 'mass'"),
        (["run", "--output=run/config.yaml"], "is a file"),
    ],
)
def test_bad_input(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained(tmp_path / "run")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        COMMAND.run(arguments)
