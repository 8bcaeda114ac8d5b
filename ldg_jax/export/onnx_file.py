"""Writes a policy as one ONNX file, once that is seen to act as the policy does."""

import json
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from ldg_jax.envs.vector import VectorEnv
from ldg_jax.errors import InputError, missing_extra
from ldg_jax.export.episode import chosen_shifts, stage
from ldg_jax.export.flat import FlatPolicy
from ldg_jax.export.metadata import describe
from ldg_jax.export.target import checked_output
from ldg_jax.files import write_whole
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy

TOLERANCE = 1e-4
CHECKED_STEPS = 200
_RESET_EVERY = 120
_OVERRULE_EVERY = 7

_reset, _step = jax.jit(VectorEnv.reset), jax.jit(VectorEnv.step)


class Export(NamedTuple):
    """A file that was written."""

    path: epath.Path
    size: int
    """In bytes."""
    error: float
    """The most by which it differed from JAX."""


def export_onnx(run: epath.PathLike | Policy, output: epath.PathLike = "policy.onnx") -> Export:
    """Exports a policy, or anything that `load_policy` takes. A failure leaves `output` alone."""
    try:
        import onnx
        import onnxruntime
    except ImportError as cause:
        raise missing_extra("export", "export") from cause
    from ldg_jax.export.translate import to_onnx

    path = checked_output(output, (".onnx",))
    policy = run if isinstance(run, Policy) else load_policy(run)
    flat = FlatPolicy(policy)
    model = to_onnx(flat, flat.inputs, flat.outputs)
    about = describe(policy) | {"state_size": len(flat.inputs["state"])}
    onnx.helper.set_model_props(model, {name: json.dumps(value) for name, value in about.items()})
    contents, options = model.SerializeToString(), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
    except Exception as cause:  # Its errors have no other base class.
        reason = " ".join(str(cause).split())
        raise InputError(f"cannot export this policy: onnxruntime refuses it: {reason}") from cause
    with jax.default_matmul_precision("highest"):
        error = _largest_error(policy, session, flat.inputs)
    if not error <= TOLERANCE:
        raise InputError(
            f"{path} was not written: it differs from JAX by {error:.2g}, over {TOLERANCE:g}"
        )
    write_whole(path, contents)
    return Export(path, len(contents), error)


def _largest_error(policy: Policy, session: Any, blank: dict[str, np.ndarray]) -> float:
    """The file drives the robot, through resets and overruled actions, and JAX follows along.

    JAX records the file's actions. Its own would reach no robot, and could drift on rounding alone.
    """
    env, limit = stage(policy, chosen_shifts(policy)[0], seed=0), policy.agent.task.action_limit
    envs, ended, errors = _reset(env, jax.random.key(0)), True, []
    for step in range(CHECKED_STEPS):
        observation = np.asarray(envs.observation)[0]
        if ended or step % _RESET_EVERY == 0:
            state, inputs = policy.reset(observation), blank
        action, carried, *latent = session.run(None, inputs | {"observation": observation})
        errors.append(np.abs(action - np.asarray(policy.act(state, observation)[0])).max())
        for z in latent:
            errors.append(np.abs(z - np.asarray(policy.latent(state))).max() / max(1, *np.abs(z)))
        if step % _OVERRULE_EVERY == 1:
            action = action / 2
        uncut = np.where(
            np.abs(action) < limit, action, np.resize(carried[-limit.size :], limit.size)
        )
        state = policy.record(state, observation, uncut)
        inputs = {"state": carried, "applied_action": action}
        envs, moved = _step(env, envs, np.tile(action, (env.num_envs, 1)))
        ended = jax.device_get(moved).ended[0]
    return float(np.max(errors))
