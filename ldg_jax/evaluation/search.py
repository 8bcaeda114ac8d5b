"""SO-CMA (Yu et al., 2019): searches for the z that earns most in the target physics itself."""

import jax
import numpy as np
from cmaes import CMA

from ldg_jax.envs.vector import VectorEnv
from ldg_jax.evaluation.batched import Scoring, play
from ldg_jax.methods.agent import StateAgent
from ldg_jax.physics.dynamics import describe, draw_factors
from ldg_jax.policy.policy import Policy

GENERATIONS = 6
_PRIOR_DRAWS = 256


def search_latents(
    policy: Policy, env: VectorEnv, scoring: Scoring, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The best z seen in each env's physics, and the steps spent there: [envs, latent], [envs].

    Each env has its own CMA-ES. It starts from the spread of z in training, and all candidates of
    a generation are played as one batch.
    """
    agent, count = policy.agent, env.num_envs
    assert isinstance(agent, StateAgent)
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(6,)))
    trained_on = draw_factors(env.model, policy.world.ranges(agent.task), _PRIOR_DRAWS, rng)
    prior = np.asarray(agent.consult_oracle(policy.params, describe(env.model, trained_on)), float)
    covariance = np.cov(prior.T).reshape(len(prior.T), -1) + 1e-6 * np.eye(len(prior.T))
    searches = [
        CMA(prior.mean(0), 1.0, cov=covariance.copy(), seed=int(rng.integers(2**31)))
        for _ in range(count)
    ]
    size = searches[0].population_size
    crowd = env.replace(schedule=jax.tree.map(lambda x: np.repeat(x, size), env.schedule))
    scoring = Scoring(np.arange(count * size), np.repeat(scoring.scored_from, size))
    tried, returns, steps = [], [], np.zeros(count, int)
    for generation in range(GENERATIONS):
        candidates = np.array([[search.ask() for _ in range(size)] for search in searches])
        key = jax.random.fold_in(jax.random.key(seed), 2**30 + generation)  # Not the scored resets.
        latent = candidates.reshape(count * size, -1).astype(np.float32)
        played = jax.device_get(play(policy.controller, crowd, key, scoring, latent))
        tried.append(candidates)
        returns.append(played.returns.reshape(count, size))
        steps += played.steps.reshape(count, size).sum(axis=1)
        for search, own, earned in zip(searches, candidates, returns[-1], strict=True):
            search.tell(list(zip(own, -earned, strict=True)))
    best = np.concatenate(returns, axis=1).argmax(axis=1)
    return np.concatenate(tried, axis=1)[np.arange(count), best].astype(np.float32), steps
