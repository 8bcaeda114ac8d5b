"""From our renderer to dm_control's OpenGL one: records 10,000 frames there, adapts, and scores.

python experiments/opengl_transfer.py WORKDIR TASK...
"""

import json
import pathlib
import sys

import numpy as np

import ldg_jax
from ldg_jax.evaluation.control_referee import load_suite_env
from ldg_jax.policy.policy import Policy

EPISODES, STEPS, SCORED = 125, 80, 10


def record(task: str, repeat: int, path: pathlib.Path) -> None:
    """Random actions. The log has what a real robot's would: frames and actions."""
    env, rng = load_suite_env(task, seed=12345, opengl=True), np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (EPISODES * STEPS, *env.action_spec().shape))
    starts, frames = np.arange(len(actions)) % STEPS == 0, []
    for action, start in zip(actions, starts, strict=True):
        if start:
            env.reset()
        frames.append(env.physics.render(84, 84, camera_id=0))
        for _ in range(repeat):
            env.step(action)
    env.physics.free()
    np.savez(path, observations=np.stack(frames), actions=actions, episode_starts=starts)


def transfer(task: str, folder: pathlib.Path) -> dict:
    policy, log = ldg_jax.load_policy(f"pretrained:{task}"), folder / f"{task}.npz"
    if not log.exists():
        record(task, policy.action_repeat, log)
    result = ldg_jax.adapt(f"pretrained:{task}", data=log, workdir=folder / task)

    def score(policy: Policy, referee: str) -> float:
        return ldg_jax.evaluate(policy, "nominal", referee=referee, episodes=SCORED).cells[0].mean

    zero_shot = score(policy, "opengl")
    return {
        "env": task,
        "clean_return": score(policy, "dm_control"),
        "zero_shot_return": zero_shot,
        "adapted_return": score(result.policy, "opengl")
        if result.verdict["adapted"]
        else zero_shot,
        **result.verdict,
    }


if __name__ == "__main__":
    workdir = pathlib.Path(sys.argv[1])
    workdir.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:]:
        print(json.dumps(transfer(name, workdir)), flush=True)
