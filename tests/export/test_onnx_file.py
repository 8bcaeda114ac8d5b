"""Exported files against the policies that they came from, and against Gymnasium."""

import json
import sys

import flax.linen as nn
import gymnasium
import jax
import mujoco
import numpy as np
import onnxruntime
import pytest

from ldg_jax import settings
from ldg_jax.cli.main import run
from ldg_jax.envs.perception import Affine
from ldg_jax.errors import InputError
from ldg_jax.export import primitives
from ldg_jax.export.flat import FlatPolicy
from ldg_jax.export.metadata import describe
from ldg_jax.export.onnx_file import export_onnx
from ldg_jax.export.translate import to_onnx
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.gaussian import gaussian_head
from ldg_jax.networks.retouch import Retouch
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy
from ldg_jax.training.presets import resolve


class Gru(nn.Module):
    config: NetworkConfig

    @nn.compact
    def __call__(self, window):
        return gaussian_head(nn.RNN(nn.GRUCell(4))(window)[:, -1], self.config.latent_size)


def jittered(tree, scale):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: np.float32(x + rng.normal(0, scale, x.shape)), tree)


def untrained(correction=None, **given):
    fields = settings.flatten(resolve({"preset": "tiny", **given}))
    shapes = jax.eval_shape(get_method(fields).agent().init, jax.random.key(0))
    params = jittered(jax.tree.map(lambda x: np.zeros(x.shape), shapes), 0.2)
    if hasattr(params, "moments"):
        params = params.replace(moments=jax.tree.map(np.abs, params.moments))
    return Policy(fields, params, correction)


def opened(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


PIXELS = {"env": "reach", "method": "drqv2", "image_size": 24}
POLICIES = {
    "no latent": lambda: untrained(env="hopper", method="sac_dr"),
    "spectral norm": lambda: untrained(env="hopper", method="sn"),
    "rma": lambda: untrained(env="hopper", method="rma", history=1),
    "limited ankles": lambda: untrained(env="walker2d", ankle_limit=True),
    "own encoder": lambda: untrained(env="hopper", encoder="own_encoders:Gru", history=3),
    "adapted state": lambda: untrained(jittered(Affine.identity(27), 0.1), env="ant"),
    "pixels": lambda: untrained(**PIXELS),
    "one frame": lambda: untrained(**PIXELS, frame_stack=1),
    "adapted pixels": lambda: untrained(jittered(Retouch.identity(24), 0.05), **PIXELS),
}


@pytest.mark.parametrize("name", POLICIES)
def test_the_graph_acts_resets_and_records_as_the_policy_does(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "own_encoders", sys.modules[__name__])
    policy, rng = POLICIES[name](), np.random.default_rng(1)
    flat = FlatPolicy(policy)
    session = opened(to_onnx(flat, flat.inputs, flat.outputs).SerializeToString())
    inputs = dict(flat.inputs)
    for step in range(10):
        shape = policy.observation_shape
        seen = rng.integers(256, size=shape) if policy.world.pixels else rng.normal(size=shape)
        inputs["observation"] = seen = seen.astype(inputs["observation"].dtype)
        if step in (0, 7):
            state, inputs["state"] = policy.reset(seen), 0 * inputs["state"]
        action, inputs["state"] = session.run(["action", "next_state"], inputs)
        expected, following = policy.act(state, seen)
        np.testing.assert_allclose(action, expected, atol=2e-5)
        if step == 3:
            action = np.float32(rng.uniform(-1, 1, action.shape))
            following = policy.record(state, seen, action)
        state, inputs["applied_action"] = following, action


def test_the_command_writes_a_file_that_runs_in_gymnasium(tmp_path, capsys):
    path = tmp_path / "new café folder" / "ant.onnx"
    assert run(["export", "pretrained:ant", f"--output={path}"]) == 0
    assert f"Saved {path}" in capsys.readouterr().out
    session = opened(path)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert about["action_joints"][:3] == ["hip_4", "ankle_4", "hip_1"]
    assert about["joints"][:3] == ["root", "hip_1", "ankle_1"]
    assert about["observation_layout"][:2] == [["root z", 1], ["root quaternion", 4]]
    assert sum(size for _, size in about["observation_layout"]) == 27
    assert (about["control_period"], about["action_repeat"]) == (0.05, 1)
    assert (about["gear"], about["action_scale"]) == ([150] * 8, [1] * 8)

    env = gymnasium.make("Ant-v5", include_cfrc_ext_in_observation=False)
    observation, _ = env.reset(seed=0)
    state, action = np.zeros(about["state_size"], "f4"), np.zeros(8, "f4")
    for _ in range(100):
        inputs = {"observation": np.float32(observation), "applied_action": action, "state": state}
        action, state, _ = session.run(None, inputs)
        observation, *_, info = env.step(action)
    assert info["x_position"] > 10


def test_metadata_gives_the_gains_and_the_scale_of_position_actuators(monkeypatch):
    model = mujoco.MjModel.from_xml_string(
        """<mujoco><worldbody><body><joint name="knee"/><geom size="1"/></body></worldbody>
        <actuator><position name="servo" joint="knee" kp="30" kv="2" ctrlrange="-1 3"/></actuator>
        </mujoco>"""
    )
    policy = untrained(env="cartpole-balance")
    own = {"action_offset": [1], "action_scale": 0.3, "observation_layout": (("all", 5),)}
    for name, value in (own | {"load_model": lambda _: model}).items():
        monkeypatch.setattr(policy.agent.task, name, value, raising=False)
    about = describe(policy)
    assert (about["kp"], about["kd"], about["control_range"]) == ([30], [2], [[-1, 3]])
    assert (about["action_offset"], about["action_scale"]) == ([1], [0.3])
    assert (about["actuators"], about["observation_layout"]) == (["servo"], [("all", 5)])


def test_a_file_that_differs_from_jax_replaces_nothing(tmp_path, monkeypatch):
    path = tmp_path / "policy.onnx"
    path.write_bytes(b"the last good one")
    monkeypatch.setitem(primitives._ELEMENTWISE, "tanh", "Softsign")
    with pytest.raises(InputError, match="differs from JAX"):
        export_onnx(load_policy("pretrained:ant"), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"the last good one"]


def test_mistakes_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"must end in \.onnx"):
        export_onnx("pretrained:ant", tmp_path / "policy.npz")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"\[export\]"):
        export_onnx("pretrained:ant", tmp_path / "policy.onnx")
