"""SBX's plain SAC, at our batch, widths, update ratio and actor delay.

It runs twice: on Gymnasium's env, as its users have it, and on our randomised env.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sbx import SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecEnv

from ldg_jax.bench.config import BenchConfig
from ldg_jax.bench.learning import recipe_note
from ldg_jax.bench.timing import STEPS_PER_SECOND, Figure, serve, time_calls
from ldg_jax.envs.adapters.gymnasium_vector import GymnasiumVectorEnv
from ldg_jax.envs.make import build_env
from ldg_jax.training.config import TrainConfig
from ldg_jax.training.presets import resolve

CYCLES_PER_CALL = 32
PAPER_UPDATES = 1_500_000


class OurVecEnv(VecEnv):
    """Stable-Baselines3 has a vector interface of its own."""

    def __init__(self, envs: GymnasiumVectorEnv) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> np.ndarray:
        return self.envs.reset(seed=0)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple:
        observation, reward, terminated, truncated, info = self.envs.step(self.actions)
        infos: list[dict] = [{} for _ in range(self.num_envs)]
        for index in np.flatnonzero(terminated | truncated):
            infos[index]["terminal_observation"] = info["final_obs"][index]
            infos[index]["TimeLimit.truncated"] = not terminated[index]
        return observation, reward, terminated | truncated, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list:
        return [getattr(self.envs, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        self.envs.close()

    def set_attr(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def env_method(self, *args: Any, **kwargs: Any) -> list:
        raise NotImplementedError


def speeds(model: SAC, steps: int, config: BenchConfig) -> list[float]:
    seconds = time_calls(lambda: model.learn(steps, reset_num_timesteps=False), config)
    return [steps / each for each in seconds]


def matched(envs: VecEnv, recipe: TrainConfig) -> SAC:
    widths = {"pi": list(recipe.networks.actor_layers), "qf": list(recipe.networks.critic_layers)}
    return SAC(
        "MlpPolicy",
        envs,
        batch_size=recipe.learner.batch_size,
        train_freq=recipe.cycle_vector_steps,
        gradient_steps=round(recipe.cycle_rounds * recipe.learner.actor_delay),
        policy_delay=recipe.learner.actor_delay,
        policy_kwargs={"net_arch": widths},
        seed=0,
    )


def training(config: BenchConfig) -> Iterable[Figure]:
    recipe = resolve({"env": config.env})
    ours, num_envs = build_env(recipe.world, seed=0), recipe.world.num_envs
    task = ours.task
    options = {"include_cfrc_ext_in_observation": False} if task.name == "ant" else {}
    exact = task.substeps(task.load_model("exact"))
    worlds = [("SBX SAC, our env", OurVecEnv(GymnasiumVectorEnv(ours)), task.substeps(ours.model))]
    if num_envs <= 256:  # Gymnasium holds a whole model for each env.
        envs = make_vec_env(task.gymnasium_id, num_envs, env_kwargs=options)
        worlds.append(("SBX SAC, Gymnasium", envs, exact))
    for subject, envs, substeps in worlds:
        samples = speeds(matched(envs, recipe), CYCLES_PER_CALL * recipe.steps_per_cycle, config)
        yield Figure(
            "training", subject, STEPS_PER_SECOND, samples, num_envs, substeps, recipe_note(recipe)
        )
    envs = make_vec_env(task.gymnasium_id, 16, env_kwargs=options)
    samples = speeds(SAC("MlpPolicy", envs, gradient_steps=16, seed=0), 256, config)
    minutes = [PAPER_UPDATES / speed / 60 for speed in samples]
    note = "1 update per step, batch 256, actor every 1; extrapolated"
    yield Figure("training", "SBX SAC, the paper's 1.5M updates", "minutes", minutes, 16, note=note)


if __name__ == "__main__":
    serve({"training": training})
