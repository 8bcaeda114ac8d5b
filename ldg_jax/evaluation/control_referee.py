"""Plays a policy in dm_control's own envs, which give the physics, the resets and the rewards."""

import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ldg_jax.envs.perception import Camera, make_sensor
from ldg_jax.envs.shifts import Shift
from ldg_jax.envs.task import quiet_compiler
from ldg_jax.errors import InputError
from ldg_jax.evaluation.results import Episodes
from ldg_jax.policy.policy import Policy

_BATCH = 32


def load_suite_env(name: str, seed: int, opengl: bool = False) -> Any:
    """dm_control's env for one of our tasks."""
    if opengl and sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GLFW warns where there is no screen.
            from dm_control import suite
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"dm_control does not load: {error}. It needs Python 3.12 or earlier, and to draw "
            "with no screen it needs OSMesa (Debian's libosmesa6) or MUJOCO_GL=egl"
        ) from error
    with quiet_compiler():
        return suite.load(*name.split("-"), task_kwargs={"random": seed})


def play_in_dm_control(
    policy: Policy, shift: Shift, episodes: int, seed: int, opengl: bool
) -> Episodes:
    """Frames come from our renderer, or under `opengl` from dm_control's."""
    if shift.physics != Shift() or (opengl and shift != Shift()):
        raise InputError(f"this referee cannot play the shift {shift}: use the batched one")
    if opengl and not policy.world.pixels:
        raise InputError("the opengl referee is for policies that see")
    seeds = np.random.SeedSequence(seed, spawn_key=(3,)).generate_state(episodes).tolist()
    returns = [
        _play(
            policy,
            shift,
            [load_suite_env(policy.env, s, opengl) for s in seeds[i : i + _BATCH]],
            opengl,
        )
        for i in range(0, episodes, _BATCH)
    ]
    whole, steps = np.ones(episodes, bool), policy.agent.task.episode_steps
    return Episodes(np.concatenate(returns), whole, ~whole, np.full(episodes, steps))


def _play(policy: Policy, shift: Shift, envs: Sequence[Any], opengl: bool) -> np.ndarray:
    task, size = policy.agent.task, policy.world.image_size
    sensor = make_sensor(task, size if policy.world.pixels else None, shift.perception)

    def observe(steps: Sequence[Any]) -> Any:
        if opengl:
            return np.stack([env.physics.render(size, size, camera_id=0) for env in envs])
        if isinstance(sensor, Camera):
            return _draw(sensor, _poses(envs))
        states = np.stack([np.hstack(list(step.observation.values())) for step in steps])
        return sensor(states) if sensor else states

    observation = observe([env.reset() for env in envs])
    state, returns = policy.reset(observation), np.zeros(len(envs))
    for _ in range(task.episode_steps):
        actions, state = policy.act(state, observation)
        for _ in range(task.action_repeat):
            steps = [
                env.step(action) for env, action in zip(envs, np.asarray(actions), strict=True)
            ]
            returns += [step.reward for step in steps]
        observation = observe(steps)
    for env in envs:  # Left until Python exits, an OpenGL context prints tracebacks.
        env.physics.free()
    return returns


def _poses(envs: Sequence[Any]) -> Any:
    from ldg_jax.physics.kinematics import Poses  # MJX is slow to import.

    return Poses.of(*(env.physics.data.ptr for env in envs))


@jax.jit
def _draw(camera: Camera, poses: Any) -> jax.Array:
    return camera.renderer.render(camera.view, poses)
