"""Gymnasium's envs, set up without the package's help."""

import gymnasium
import mujoco
import numpy as np

from ldg_jax.envs.task import quiet_compiler

IDS = {
    "hopper": "Hopper-v5",
    "walker2d": "Walker2d-v5",
    "halfcheetah": "HalfCheetah-v5",
    "ant": "Ant-v5",
}


def gymnasium_env(name):
    options = {"include_cfrc_ext_in_observation": False} if name == "ant" else {}
    with quiet_compiler():
        return gymnasium.make(IDS[name], **options).unwrapped


def give_physics(env, table, row):
    """Copies the three drawn fields, and has C MuJoCo derive the rest."""
    for name in ("body_mass", "dof_damping", "geom_friction"):
        getattr(env.model, name)[:] = np.asarray(table.fields[name][row])
    mujoco.mj_setConst(env.model, env.data)
