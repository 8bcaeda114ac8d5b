"""Policy files: one `.npz` of plain arrays, with the config as JSON text among them."""

import io
import json
import os
import zipfile
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from etils import epath

from ldg_jax import settings
from ldg_jax.envs.make import EnvConfig
from ldg_jax.envs.perception import Affine
from ldg_jax.envs.robots.blueprint import known_blueprint, restore_blueprint
from ldg_jax.errors import InputError, unknown_name
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.config import NetworkConfig
from ldg_jax.networks.retouch import Retouch
from ldg_jax.policy.policy import Correction, Policy
from ldg_jax.runs.arrays import from_arrays, to_arrays, write_arrays
from ldg_jax.runs.directory import FORMAT_VERSION, RunDirectory, check_format

PRETRAINED = "pretrained:"
_SHIPPED = epath.Path(__file__).parent.parent / "pretrained"


def save_policy(
    path: epath.Path,
    fields: Mapping[str, Any],
    step: int | None,
    params: Any,
    correction: Correction = None,
) -> None:
    """Writes the policy of a run with config `fields`, as it is after `step` steps."""
    about = json.dumps({"format_version": FORMAT_VERSION, "step": step, "config": fields})
    arrays = to_arrays(params) | to_arrays({"correction": correction})
    if robot := known_blueprint(fields.get("robot_id")):
        arrays["robot"] = np.frombuffer(robot.to_bytes(), np.uint8)
    write_arrays(path, {"about": np.frombuffer(about.encode(), np.uint8), **arrays})


def load_policy(run: epath.PathLike) -> Policy:
    """The policy of a run directory, of a policy file, or of `pretrained:<env>`."""
    path = _locate(os.fspath(run))
    try:
        arrays = dict(np.load(io.BytesIO(path.read_bytes()), allow_pickle=False))
        about = json.loads(arrays["about"].tobytes())
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged, or is not a policy file") from error
    check_format(about.get("format_version"), path)
    fields = dict(about["config"])
    if "robot" in arrays:
        restore_blueprint(arrays["robot"].tobytes(), fields["robot_id"], path)
    for kind in (EnvConfig, NetworkConfig):
        fields |= settings.parse(kind, settings.pick(kind, fields))
    method = get_method(fields)
    fields |= {
        name: one.parse(fields.get(name, one.default)) for name, one in method.own_fields().items()
    }
    agent = get_method(fields).agent()
    params = from_arrays(jax.eval_shape(lambda: agent.init(jax.random.key(0))), arrays, path)
    if not any(name.startswith("correction.") for name in arrays):
        return Policy(fields, params)
    blank = (Retouch if method.pixels else Affine).identity
    shapes = jax.eval_shape(lambda: {"correction": blank(agent.observation_shape[0])})
    return Policy(fields, params, from_arrays(shapes, arrays, path)["correction"])


def _locate(name: str) -> epath.Path:
    if name.startswith(PRETRAINED):
        shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.npz"))}
        env = name.removeprefix(PRETRAINED).lower()
        if env not in shipped:
            raise unknown_name("pretrained policy", env, shipped)
        return shipped[env]
    run = RunDirectory(name)
    if not run.path.exists():
        raise InputError(f"there is no run at {name}")
    if not run.path.is_dir():
        return run.path
    if not run.policy.exists():
        raise InputError(f"{name} holds no policy: a run writes one with its first checkpoint")
    return run.policy
