import ctypes.util
import functools
import importlib.util
import os
import pathlib
import subprocess
import sys

import jax
import mujoco
import numpy as np
import pytest
from jax.sharding import PartitionSpec

from ldg_jax.errors import InputError
from ldg_jax.physics.kinematics import Poses
from ldg_jax.vision.look import Look
from ldg_jax.vision.renderer import Renderer

SUITE = pathlib.Path(importlib.util.find_spec("dm_control").origin).parent / "suite"
TASKS = ("walker", "cheetah", "finger", "reacher", "cartpole", "ball_in_cup")
SOLIDS = {
    "sphere": ".25",
    "capsule": ".12 .2",
    "ellipsoid": ".12 .2 .3",
    "cylinder": ".17 .22",
    "box": ".12 .2 .25",
}
ASSETS = """<asset>
  <texture name="checks" type="2d" builtin="checker" rgb1=".9 .2 .2" rgb2=".2 .2 .9"
           width="64" height="64"/>
  <material name="checks" texture="checks" texrepeat="1 1.5"/>
  <texture name="ramp" type="2d" builtin="gradient" rgb1="0 1 0" rgb2="1 0 1"
           width="64" height="64"/>
  <material name="ramp" texture="ramp" texrepeat="3 2" texuniform="true"/>
  <texture type="skybox" builtin="flat" width="64"/>
</asset>"""
BALL = '<body><freejoint/><geom size=".2" rgba="0 1 0 1"/></body>'


def scene(bodies, assets="", camera='pos="0 -1.6 1.2" xyaxes="1 0 0 0 3 4"'):
    return mujoco.MjModel.from_xml_string(
        f'<mujoco>{assets}<statistic extent="2"/>'
        f"<worldbody><camera {camera}/>{bodies}</worldbody></mujoco>"
    )


@functools.cache
def models():
    found = {name: mujoco.MjModel.from_xml_path(str(SUITE / f"{name}.xml")) for name in TASKS}
    bodies = [
        f'<body pos="{x} 0 {z}"><joint type="ball"/>'
        f'<geom type="{kind}" size="{size}" rgba=".3 .6 .8 1"/></body>'
        for (kind, size), (x, z) in zip(
            SOLIDS.items(),
            [(0, 0), (-0.6, 0.6), (0.6, 0.6), (-0.6, -0.6), (0.6, -0.6)],
            strict=True,
        )
    ]
    found["solids"] = scene("".join(bodies), camera='pos="0 -2.5 0" xyaxes="1 0 0 0 0 1"')
    found["shadows"] = scene(
        '<light pos="1 0 3" dir="-1 0 -3" directional="true"/>'
        '<geom type="plane" size="0 0 .1" pos="0 0 -.4" material="checks"/>' + BALL,
        ASSETS,
    )
    found["translucent"] = scene(
        '<geom type="plane" size=".5 .7 .05" material="ramp" rgba="1 1 1 .3" pos="0 0 -.4"/>'
        '<body><freejoint/><geom size=".2" rgba="1 0 0 .4"/></body>',
        ASSETS,
        'pos="0 -1.6 1.2" xyaxes="3 -2 0 0 3 4"',
    )
    sky = found["translucent"].texture(2)
    sky.data[:] = np.random.default_rng(0).integers(0, 255, (24, 4, 3)).repeat(16, 0).repeat(16, 1)
    return found


def random_qpos(name, count=12):
    model, rng = models()[name], np.random.default_rng(0)
    if name not in TASKS:
        qpos = rng.normal(0, 0.1, (count, model.nq))
        return qpos.astype(np.float32)
    free = np.where(model.jnt_type[:, None] == mujoco.mjtJoint.mjJNT_SLIDE, [-0.1, 0.2], [-3, 3])
    low, high = np.where(model.jnt_limited[:, None], model.jnt_range, free).T
    return rng.uniform(low, high, (count, model.nq)).astype(np.float32)


def poses_at(model, qposes):
    data, rows = mujoco.MjData(model), []
    for data.qpos in qposes:
        mujoco.mj_forward(model, data)
        fields = {name: getattr(data, name).astype(np.float32) for name in Poses._fields}
        rows.append([v.reshape(-1, 3, 3) if "mat" in k else v for k, v in fields.items()])
    return Poses(*map(np.stack, zip(*rows, strict=True)))


def draw(model, qposes, *looks, **options):
    renderer = Renderer(model, **options)
    render, poses = jax.jit(renderer.render), poses_at(model, qposes)
    return [np.asarray(render(renderer.view(look), poses)) for look in looks or [Look.of(model)]]


def stencil(model):
    """The look in which solids are white and all else is black."""
    look = Look.of(model)
    colors = np.ones_like(look.colors)
    colors[np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE), :3] = 0
    ambient = np.zeros_like(look.ambient)
    ambient[0] = 1
    dark = {name: 0 * getattr(look, name) for name in ("sky", "diffuse", "specular")}
    return look.replace(colors=colors, ambient=ambient, **dark)


def overlap(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture(scope="module")
def compare(tmp_path_factory):
    """Gives the colour error and both silhouettes of a model, against OpenGL."""
    if not ctypes.util.find_library("OSMesa"):
        pytest.skip("MuJoCo's own renderer needs OSMesa: install libosmesa6")
    folder = tmp_path_factory.mktemp("opengl")
    for name, model in models().items():
        # At 84 the string covers under half of a pixel, so it has no silhouette of its own.
        model.vis.global_.offheight = 168 if name == "ball_in_cup" else 84
        mujoco.mj_saveModel(model, str(folder / f"{name}.mjb"))
        np.save(folder / f"{name}.npy", random_qpos(name))
    script = pathlib.Path(__file__).with_name("opengl.py")
    backend = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"}
    subprocess.run([sys.executable, script, folder], env=os.environ | backend, check=True)

    def compare(name):
        model, theirs = models()[name], np.load(folder / f"{name}.npz")
        options = {"size": theirs["masks"].shape[1:], "shadows": name == "shadows"}
        looks = Look.of(model), stencil(model)
        frames, white = draw(model, random_qpos(name), *looks, **options)
        return np.abs(frames - theirs["frames"].astype(int)), white[..., 0] > 127, theirs["masks"]

    return compare


@pytest.mark.parametrize("name", TASKS)
def test_tasks_look_as_in_opengl(compare, name):
    error, ours, theirs = compare(name)
    assert overlap(ours, theirs) >= 0.95
    assert error.mean() < 5  # Of 255. OpenGL adds shadows and reflections.
    assert np.median(error) <= 2
    assert error[theirs].mean() < 15


def test_each_solid_looks_as_in_opengl(compare):
    error, ours, theirs = compare("solids")
    row, column = np.indices((84, 84))
    middle = np.hypot(row - 41.5, column - 41.5) < 15
    region = np.where(middle, 0, 1 + (column >= 42) + 2 * (row >= 42))
    for index, kind in enumerate(SOLIDS):
        here = region == index
        assert overlap(ours & here, theirs & here) >= 0.95, kind
        assert error[theirs & here].mean() < 5, kind


@pytest.mark.parametrize("name", ["shadows", "translucent"])
def test_textures_sky_shadows_and_translucency_look_as_in_opengl(compare, name):
    error, _, _ = compare(name)
    assert error.mean() < 2
    assert np.mean(error > 40) < 0.01


def test_skipping_tiles_changes_nothing(monkeypatch):
    """A CPU skips tiles and an accelerator does not, even with solids around the camera."""
    model = scene(
        '<body mocap="true" euler="20 30 0"><geom type="plane" size=".6 .3 .1"/></body>'
        '<body><freejoint/><geom type="box" size=".1 .3 .2"/>'
        '<geom type="ellipsoid" size=".3 .1 .05" pos=".5 0 0"/></body>'
    )
    qposes = np.random.default_rng(0).normal([0, -0.8, 0.6, 0, 0, 0, 0], 0.5, (64, 7))
    (skipping,) = draw(model, qposes, size=(45, 70))
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    (everywhere,) = draw(model, qposes, size=(45, 70))
    assert skipping.shape == (64, 45, 70, 3)
    assert skipping.dtype == np.uint8
    assert np.mean(skipping > 0) > 0.1
    assert np.abs(skipping - everywhere.astype(int)).max() <= 2


def test_only_what_is_movable_or_on_a_mocap_body_follows_the_poses():
    model = scene(
        '<geom name="goal" size=".1" pos="0 .5 0" rgba="1 0 0 1"/>'
        '<geom size=".1" rgba="0 1 0 1"/>'
        '<body mocap="true" pos="0 -.5 0"><site size=".1" rgba="0 0 1 1"/></body>'
        '<geom size=".6" rgba="1 1 1 0"/><geom size=".6" group="3"/><site size=".6" group="4"/>',
        camera='pos="0 0 2" fovy="90"',
    )
    renderer, poses = Renderer(model, size=(40, 40), movable=("goal",)), poses_at(model, [[]])
    shift = np.float32([1, 0, 0])
    poses = poses._replace(geom_xpos=poses.geom_xpos + shift, site_xpos=poses.site_xpos + shift)
    (frame,) = jax.jit(renderer.render)(renderer.view(Look.of(model)), poses)
    frame = np.asarray(frame, float)
    weights = frame - frame.min(axis=-1, keepdims=True)
    centers = np.einsum("ahw,hwc->ca", np.indices((40, 40)) + 0.5, weights / weights.sum((0, 1)))
    np.testing.assert_allclose(
        centers, [[15, 30], [20, 20], [25, 30]], atol=0.5
    )  # 10 pixels a metre


def test_the_default_camera_follows_the_root_body():
    model = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{BALL}</worldbody></mujoco>")
    (frames,) = draw(model, [[0, 0, 0, 1, 0, 0, 0], [8, -4, 2, 1, 0, 0, 0]], camera=-1)
    assert frames[0, 42, 42, 1] > 100
    assert not frames[0, :5].any()
    assert np.abs(frames[0] - frames[1].astype(int)).max() <= 1


def test_it_runs_under_scan_vmap_and_shard_map_and_lowers_for_accelerators():
    model = scene(BALL)
    renderer = Renderer(model, size=(16, 16))
    view = renderer.view(Look.of(model))
    poses = poses_at(model, np.random.default_rng(0).normal(0, 0.2, (8, 7)))
    expected = jax.jit(renderer.render)(view, poses)

    @functools.partial(
        jax.shard_map,
        mesh=jax.make_mesh((1,), ("envs",), axis_types=(jax.sharding.AxisType.Auto,)),
        in_specs=(PartitionSpec(), PartitionSpec("envs")),
        out_specs=PartitionSpec("envs"),
    )
    def nested(view, poses):
        return jax.lax.map(jax.vmap(functools.partial(renderer.render, view)), poses)

    frames = jax.jit(nested)(view, jax.tree.map(lambda a: a.reshape(2, 2, 2, *a.shape[1:]), poses))
    assert np.abs(np.asarray(frames, int).reshape(expected.shape) - expected).max() <= 1
    for platform in ("cuda", "tpu"):
        lowered = jax.jit(renderer.render).trace(view, poses).lower(lowering_platforms=(platform,))
        assert "stablehlo.while" not in lowered.as_text()


TETRAHEDRON = '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1"/></asset>'


@pytest.mark.parametrize(
    ("bodies", "options", "message"),
    [
        ('<geom name="rock" type="mesh" mesh="m"/>', {}, "'rock' is of type mesh"),
        ("", {"camera": 1}, "from -1 to 0, not 1"),
        ('<camera name="side"/>', {"camera": "sid"}, "did you mean 'side'"),
        ('<body><joint/><geom size="1"/><camera name="eye"/></body>', {"camera": "eye"}, "turns"),
        ('<site name="goal"/>', {"movable": ("gaol",)}, "did you mean 'goal'"),
        ("", {"size": (0, 84)}, "at least 1"),
    ],
)
def test_what_cannot_be_drawn_is_refused(bodies, options, message):
    with pytest.raises(InputError, match=message):
        Renderer(scene(bodies, TETRAHEDRON), **options)


def test_a_hidden_mesh_is_accepted():
    Renderer(scene('<geom type="mesh" mesh="m" group="3"/>', TETRAHEDRON))
