"""Films, read back frame by frame."""

import sys

import imageio.v2 as imageio
import mujoco
import numpy as np
import pytest
from PIL import Image, ImageSequence

from ldg_jax.cli.main import run
from ldg_jax.envs.shifts import Shift
from ldg_jax.errors import InputError
from ldg_jax.evaluation.suite import evaluate
from ldg_jax.export.encoding import encoder_for
from ldg_jax.export.episode import Footage
from ldg_jax.export.panel import Panel, events
from ldg_jax.export.scenery import replace_meshes
from ldg_jax.export.video import render
from ldg_jax.vision.scene import visible_shapes


def red(picture):
    return np.sum((picture[..., 0] > 60) & (picture[..., 0] > 4.0 * picture[..., 1]))


def test_a_film_shows_the_episode_that_eval_scores_and_the_motor_that_dies(tmp_path):
    shifts, path = ["torque:0", "dead_motor:1,failure_step:50"], tmp_path / "two hoppers.gif"
    film = render("pretrained:hopper", output=path, shift=shifts, height=96, seconds=2, fps=4)
    limp = evaluate("pretrained:hopper", "torque:0", episodes=1)["torque:0"]
    assert film.takes[0].total_reward == pytest.approx(limp.mean, rel=1e-4)
    with Image.open(path) as image:
        frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]
    assert frames[0].shape == (96 + 64, 2 * 128, 3)
    legs = [frame[35:75, 128:] for frame in frames]
    assert red(legs[1]) == 0 < red(legs[2])  # At 0.25 s and 0.5 s: it dies at 0.4 s.
    lines = [np.sum(frame[96 + 20 :, 128:, 2] > 100) for frame in frames]
    assert lines[0] < lines[1] < lines[2]


@pytest.mark.filterwarnings("ignore:os.fork")  # The reader forks.
def test_an_mp4_holds_its_frames(tmp_path):
    path = tmp_path / "greys.mp4"
    path.write_bytes(encoder_for(".mp4")(lambda i: np.full((18, 22, 3), 50 * i, np.uint8), 5, 10))
    with imageio.get_reader(path) as reader:
        assert (reader.get_meta_data()["fps"], reader.get_meta_data()["size"]) == (10, (22, 18))
        assert [frame.mean() for frame in reader] == pytest.approx([0, 50, 100, 150, 200], abs=3)


def test_a_pixel_policy_shows_what_it_sees():
    class Blank:
        has_stand_ins = False

        def picture(self, *_):
            return np.zeros((96, 128, 3), np.uint8)

    seen, nothing = np.uint8([[0, 200, 0], [0, 0, 200]])[:, None, None].repeat(8, 1), np.zeros(2)
    recording = Footage(nothing, nothing, seen.repeat(8, 2), np.zeros((2, 0)), *[nothing] * 4)
    panel = Panel("run", Shift(), recording, Blank(), 0.5, 2, (128, 96))
    middles = [panel.pictures(time)[1][56, 64].tolist() for time in (0.4, 0.5, 2)]
    assert middles == [[0, 200, 0], [0, 0, 200], [0, 0, 200]]


def test_every_moment_of_a_shift_is_marked():
    shift = Shift(mass=(1, 2), change_every=60, push=5, push_every=40, dead_motor=2, failure_step=7)
    assert events(shift, 121) == {
        7: ["motor 2 dies"],
        40: ["push"],
        60: ["new physics"],
        80: ["push"],
        120: ["new physics", "push"],
    }
    assert events(Shift(mass=2), 1000) == {}


def test_meshes_give_way_to_collision_primitives_or_to_boxes():
    corners = " ".join(f"{x} {y} {z}" for x in (1, 2) for y in (0, 0.4) for z in (0, 0.2))
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><asset><mesh name="brick" vertex="{corners}"/></asset><worldbody>
        <body><joint/><geom type="mesh" mesh="brick"/><geom size="0.5" group="3"/></body>
        <body><joint/><geom type="mesh" mesh="brick"/><geom size="0.01" group="3"/></body>
        </worldbody></mujoco>"""
    )
    assert replace_meshes(model)
    shapes = visible_shapes(model, ())
    assert [shape.index for shape in shapes] == [1, 2, 3]
    assert shapes[1].kind == mujoco.mjtGeom.mjGEOM_BOX
    assert sorted(shapes[1].size) == pytest.approx([0.1, 0.2, 0.5])
    assert model.geom_pos[2] == pytest.approx([1.5, 0.2, 0.1])
    assert not replace_meshes(model)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--output=film.avi", "must end in .mp4 or .gif"),
        ("--shift=dead_motor:3", "motors 0 to 2"),
        ("--shift=delay:1/2/3/4/5", "1 to 4 runs and shifts, not 5"),
        ("--camera=trak", "did you mean 'track'"),
        ("--shift=color:0.5", "for policies that see"),
    ],
)
def test_mistakes_get_one_line_and_no_file(flag, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["render", "pretrained:hopper", flag]) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_only_mp4_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert encoder_for(".GIF")(lambda _: np.zeros((2, 2, 3), np.uint8), 1, 20).startswith(b"GIF")
    with pytest.raises(InputError, match=r"\[video\]"):
        render("pretrained:hopper", output="film.mp4")
