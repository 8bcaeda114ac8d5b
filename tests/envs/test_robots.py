"""Users' own robots, against MuJoCo itself on the users' own files."""

import pathlib
import shutil
import subprocess
import sys

import jax
import mujoco
import numpy as np
import pytest
from PIL import Image

import ldg_jax
from ldg_jax import InputError, Shift
from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.robots.blueprint import locate
from ldg_jax.envs.robots.torso import track
from ldg_jax.envs.shifts import shifted_env
from ldg_jax.evaluation.protocols import full_range
from ldg_jax.methods.registry import get_method
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.training.chunk import empty_replay
from ldg_jax.training.presets import resolve
from ldg_jax.training.run import check_resumable

ROOT = pathlib.Path(__file__).parents[2]
GYMNASIUM = "package://gymnasium/envs/mujoco/assets"
MODEL = """
<mujoco>
  <compiler meshdir="parts" texturedir="parts" angle="radian"/>
  <asset>
    <mesh file="wedge.obj" scale=".2 .1 .1" refpos=".2 0 0" refquat="1 0 0 .3"/>
    <mesh name="trim" file="wedge.obj" scale=".1 .1 .1"/>
    <hfield name="hills" file="hills.png" size="2 2 .03 .1"/>
    <texture name="paint" type="2d" file="hills.png"/>
    <material name="paint" texture="paint"/>
  </asset>
  <worldbody>
    <body name="ground"><geom type="hfield" hfield="hills" material="paint"/></body>
    <body name="trunk">
      <freejoint/>
      <geom type="mesh" mesh="wedge"/>
      <geom type="mesh" mesh="trim" pos="0 0 .1" contype="0" conaffinity="0"/>
      <include file="parts/legs.xml"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="drive" joint="rear" ctrlrange="-1 3" gear=".5"/>
    <position name="servo" joint="front" kp="6" dampratio="1" forcerange="-1 1"/>
  </actuator>
  <keyframe><key name="home" qpos="0 0 .05 1 0 0 0 .3 -.2"/></keyframe>
</mujoco>"""
LEGS = """
<mujoco>
  <body name="front" pos=".2 0 0">
    <joint name="front" axis="0 1 0" range="-1 1" damping=".1" armature=".01"/>
    <geom name="front" type="capsule" fromto="0 0 0 0 0 -.15" size=".02"/>
  </body>
  <body name="rear" pos="-.1 0 0">
    <joint name="rear" axis="0 1 0" range="-1 1" damping=".1" armature=".01"/>
    <geom name="rear" type="capsule" fromto="0 0 0 0 0 -.15" size=".02"/>
  </body>
</mujoco>"""
WEDGE = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
HARDWARE = """
goal: velocity
sensors: onboard
command_steps: 10
episode_steps: 30
action_rate_cost: 0.3
torque_cost: 2e-1
healthy_tilt: 180
healthy_height: [-1, 1]
"""


@pytest.fixture
def folder(tmp_path):
    parts = tmp_path / "my robot" / "parts"
    parts.mkdir(parents=True)
    (parts / "legs.xml").write_text(LEGS)
    (parts / "wedge.obj").write_text(WEDGE)
    hills = np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8)
    Image.fromarray(hills).save(parts / "hills.png")
    (parts.parent / "bot.xml").write_text(MODEL)
    return parts.parent


def described(folder, text):
    (folder / "bot.yaml").write_text(f"model: bot.xml\n{text}")
    return str(folder / "bot.yaml")


def original(folder):
    return mujoco.MjModel.from_xml_path(str(folder / "bot.xml"))


def stepped(model, qpos, qvel, ctrl, steps=10):
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.ctrl = qpos, qvel, ctrl
    mujoco.mj_step(model, data, steps)
    return data


def test_the_packed_model_names_no_file_and_lands_as_the_original(folder):
    task, model = EnvConfig(env=str(folder / "bot.xml")).task(), original(folder)
    assert "file" not in task.blueprint.xml
    np.testing.assert_allclose(task.model.body_inertia, model.body_inertia, rtol=1e-5)
    np.testing.assert_allclose(task.model.hfield_data, model.hfield_data, atol=1e-6)
    on_its_back = [0.3, 0.4, 0.15, 0, 1, 0, 0, 0.3, -0.2]
    ours, theirs = (stepped(m, on_its_back, 0, [1, 0.5], 80) for m in (task.model, model))
    assert mujoco.mjtGeom.mjGEOM_MESH in model.geom_type[theirs.contact.geom]
    np.testing.assert_allclose(ours.qpos, theirs.qpos, atol=1e-3)
    home = stepped(model, task.anatomy.home.qpos, 0, 0, 1)
    assert 0.13 < home.qpos[2] < 0.21  # The keyframe is in the ground.
    assert (home.contact.dist > -0.003).all()


def test_the_torso_moves_as_mujoco_says_on_any_joints():
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><worldbody><body pos="1 2 3" euler="10 20 30"><geom size=".1"/>
          <joint type="slide" axis="1 1 0" ref=".2"/><joint pos=".1 0 .2" axis="0 1 1" ref="9"/>
          <body pos="0 .3 0" euler="0 9 0"><joint type="ball" pos="0 .1 0"/><geom size=".1"/></body>
        </body></worldbody></mujoco>""")
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    data.qpos, data.qvel = rng.normal(size=6), rng.normal(size=5)
    mujoco.mj_normalizeQuat(model, data.qpos)
    mujoco.mj_forward(model, data)
    twist = np.zeros(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, 2, twist, 0)
    ours = jax.jit(lambda *state: track(model, 2, *state))(data.qpos, data.qvel)
    expected = [*data.xpos[2], *data.xquat[2], *twist[3:], *twist[:3]]
    np.testing.assert_allclose(np.concatenate(ours), expected, atol=1e-5)


def test_a_step_is_mujocos_under_weak_dead_and_late_motors(folder):
    world = EnvConfig(env=described(folder, HARDWARE), profile="exact")
    shifts = [Shift(), Shift(torque=0.5), Shift(dead_motor=1, failure_step=0), Shift(delay=1)]
    env = shifted_env(world, shifts, [1] * 4, 0)
    assert env.task.joint_names == ("front", "rear")
    np.testing.assert_allclose(
        [env.task.action_offset, env.task.action_scale], [[1, 0.3], [2, 0.5]]
    )
    before, action = jax.jit(env.reset)(jax.random.key(0)), np.array([0.5, -0.8])
    after, step = jax.jit(env.step)(before, np.tile(action, (4, 1)))
    for index, strengths in enumerate([(1, 1), (0.5, 0.5), (1, 0), (1, 1)]):
        model, start = original(folder), before.episode.physics
        for field in (model.actuator_gainprm, model.actuator_biasprm, model.actuator_forcerange):
            field *= np.array(strengths)[:, None]
        ctrl = [1, 0.3] if index == 3 else [2, -0.1]
        data = stepped(model, start.qpos[index], start.qvel[index], ctrl)
        assert (data.actuator_force[1] == 0) == (index == 2)
        torques = data.qfrc_actuator.copy()
        mujoco.mj_kinematics(model, data)
        frame, command = data.body("trunk").xmat.reshape(3, 3), before.observation[index, -3:]
        angles = data.qpos[7:] - [0.3, -0.2]
        expected = [*-frame[2], *data.qvel[3:6], *angles, *data.qvel[6:], *action, *command]
        np.testing.assert_allclose(after.observation[index], expected, atol=2e-3)
        local = (data.qvel[0] + 1j * data.qvel[1]) * np.exp(-1j * np.arctan2(*frame[1::-1, 0]))
        miss = np.array([local.real, local.imag, (frame @ data.qvel[3:6])[2]]) - command
        reward = 1 + 2 * max(1 - np.hypot(*miss[:2]), 0) + max(1 - abs(miss[2]) / 2, 0)
        reward -= 0.4 * np.mean(action**2) + 0.2 * np.sum(torques**2) / 2
        np.testing.assert_allclose(step.reward[index], reward, atol=2e-3)


def test_named_factors_vary_only_what_they_name(folder):
    text = """randomize:
      mass: {trunk: [2, 3], "*": 1}
      center_of_mass: {front: 0.01}
      damping: {"re*": 4}
      friction: {front: 0.5}
      armature: {front: 2}
      gear: {drive: 3}
      gains: {servo: 2}
      gravity: 0.5
      torque: 1"""
    env = ldg_jax.make_env(described(folder, text), table_rows=50, num_envs=2, profile="exact")
    masses = env.table.fields["body_mass"][:, 2] / env.table.fields["body_mass"][0, 2]
    np.testing.assert_allclose([masses[1:].min(), masses.max()], [2, 3], atol=0.1)
    model = original(folder)
    model.body_mass[2] *= float(masses[1])
    model.body_inertia[2] *= float(masses[1])
    model.body_ipos[3] += 0.01
    model.dof_damping[7] *= 4
    model.geom("front").friction[0] *= 0.5
    model.dof_armature[6] *= 2
    model.actuator_gear[0] *= 3
    model.actuator_gainprm[1] *= 2
    model.actuator_biasprm[1] *= 2
    model.opt.gravity *= 0.5
    mujoco.mj_setConst(model, mujoco.MjData(model))
    qpos, ctrl = env.task.anatomy.home.qpos - 0.01 * np.eye(9)[2], np.array([[1, 0.35]], "f")
    state = env.task.reset(env.model, None, jax.random.key(0)).replace(qpos=qpos.astype("f"))
    row = env.table.rows(np.array([1])).fields
    moved = env.engine.step(jax.tree.map(lambda x: x[None], state), ctrl, row)
    expected = stepped(model, qpos, state.qvel, ctrl[0])
    np.testing.assert_allclose(moved.state.qvel[0], expected.qvel, atol=1e-3)
    held = ldg_jax.make_env(str(folder / "bot.yaml"), table_rows=3, mass_range=1).table
    assert np.ptp(held.fields["body_mass"], axis=0).max() == 0


def test_noise_latency_pushes_and_the_edge_of_the_ground(folder):
    more = "noise: {joint_position: 0.5}\nreset_noise: 0\nlatency_steps: [1, 2]\npush: 8"
    world = EnvConfig(env=described(folder, HARDWARE + more))
    env = shifted_env(world, [Shift(), full_range(world.task())], [100, 100], 0)
    delay, push = (np.array(x).reshape(2, 100) for x in (env.schedule.delay, env.schedule.push))
    assert (set(delay[0]), set(delay[1]), push[0].max()) == ({1}, {1, 2}, 0)
    np.testing.assert_allclose([push[1].min(), push[1].max()], [0, 8], atol=0.2)
    state = jax.jit(env.reset)(jax.random.key(0))
    spread = np.std(state.observation[:, :12], axis=0)
    np.testing.assert_allclose(spread, [0] * 6 + [0.5] * 2 + [0] * 4, atol=0.08)
    now = jax.tree.map(lambda x: x[0], env.moment(state.episode))
    commands = [tuple(env.task.command(now._replace(age=age)).tolist()) for age in (0, 9, 10)]
    assert commands[0] == commands[1] != commands[2]
    assert not env.task.out_of_room(now)
    assert env.task.out_of_room(now._replace(qpos=now.qpos.at[1].set(-1.9)))


def test_the_decoder_predicts_all_but_the_command(folder):
    config = resolve({"env": described(folder, HARDWARE), "preset": "tiny"})
    learner = get_method(ldg_jax.settings.flatten(config)).learner()
    state = jax.eval_shape(lambda: learner.init(jax.random.key(0), empty_replay(config, 8, 500)))
    widths = {leaf.shape[-1] for leaf in jax.tree.leaves(state.actor_side.objectives)}
    assert config.world.task().observation_size == 15
    assert widths & {24, 30} == {24}


def test_a_run_outlives_its_files_and_notices_a_change(folder, tmp_path):
    path, workdir = described(folder, HARDWARE), tmp_path / "run"
    ldg_jax.train(path, workdir=workdir, preset="tiny", steps=1024, progress=False)
    moved = shutil.move(folder, tmp_path / "moved")
    script = f"""
import ldg_jax
from ldg_jax.policy.storage import save_policy
from ldg_jax.runs.directory import RunDirectory
from ldg_jax.training.run import check_resumable
from ldg_jax.envs.robots import blueprint
assert check_resumable(RunDirectory("run"), {{"env": {path!r}}})["steps"] == 1024
blueprint._KNOWN.clear()
policy = ldg_jax.load_policy("run/policy/policy.npz")
save_policy(RunDirectory("copy").policy, policy.fields, None, policy.params)
blueprint._KNOWN.clear()
cells = ldg_jax.evaluate("copy", episodes=1).cells
assert len(cells) == 6
assert 0 < cells[2].errors["velocity error, m/s"] < 3
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    run, given = RunDirectory(workdir), {"env": str(moved / "bot.yaml")}
    assert check_resumable(run, given)["env"] == path
    (moved / "parts" / "legs.xml").write_text(LEGS.replace(".15", ".16"))
    with pytest.raises(InputError, match=r"^parts/legs.xml changed since"):
        check_resumable(run, given)


def test_the_examples_and_gymnasiums_models_load(monkeypatch):
    monkeypatch.chdir(ROOT)
    barkour = EnvConfig(env="examples/barkour.yaml").task()
    assert len(barkour.blueprint.to_bytes()) < 300_000
    assert [size for _, size in barkour.observation_layout] == [3, 3, 12, 12, 12, 3]
    np.testing.assert_allclose(barkour.action_offset, [0, 0.5, 1] * 4)
    spin = EnvConfig(env="examples.spin:Spin").task()
    assert (spin.command_size, spin.control_period) == (1, 0.05)
    for name in ("humanoid", "half_cheetah", "swimmer"):
        task = EnvConfig(env=f"{GYMNASIUM}/{name}.xml").task()
        model = mujoco.MjModel.from_xml_path(str(locate(f"{GYMNASIUM}/{name}.xml")))
        np.testing.assert_allclose(task.model.body_mass, model.body_mass, rtol=1e-5)
        np.testing.assert_allclose(task.action_scale, model.actuator_ctrlrange[:, 1])
        assert len(task.joint_names) == model.nu


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("contol_rate: 20", "did you mean 'control_rate'"),
        ("push: 1\npush: 2", "'push' is given twice"),
        ("keyframe: hom", "did you mean 'home'"),
        ("randomize: {mass: {trnk: 2}}", "unknown body 'trnk': did you mean 'trunk'"),
        ("randomize: {mas: 2}", "did you mean 'mass'"),
        ("randomize: {mass: [2, 1]}", "LOW,HIGH"),
        ("randomize: {gravity: {trunk: 2}}", "takes no names"),
        ("noise: {gravty: 1}", "did you mean 'gravity'"),
        ("healthy_height: [1, 2]", "outside healthy_height"),
    ],
)
def test_a_wrong_description_is_refused_by_name(folder, text, message):
    with pytest.raises(InputError, match=message):
        EnvConfig(env=described(folder, text))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (MODEL[MODEL.index("<actuator>") : MODEL.index("<keyframe>")], "", "has no actuators"),
        ('gear=".5"', 'delay=".01" nsample="5"', "delays"),
        ("parts/legs.xml", "parts/arms.xml", "arms.xml"),
        ("<asset>", '<option solver="PGS"/><asset>', "the mjx engine lacks .*PGS"),
    ],
    ids=["idle", "delay", "include", "solver"],
)
def test_a_model_that_cannot_run_is_refused_before_a_run_begins(folder, old, new, message):
    (folder / "bot.xml").write_text(MODEL.replace(old, new))
    with pytest.raises(InputError, match=message):
        ldg_jax.train(
            str(folder / "bot.xml"), workdir=folder / "run", engine="mjx", profile="exact"
        )
    assert not (folder / "run").exists()
