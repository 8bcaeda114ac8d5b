"""Seeded property tests: the ring buffer against plain lists of episodes."""

import jax
import numpy as np
import pytest

from ldg_jax.envs.vector import TimeStep
from ldg_jax.replay import sampling
from ldg_jax.replay.buffer import Replay
from ldg_jax.replay.history import push_window, start_window

ENVS, CAPACITY, HISTORY, N_STEP, GAMMA = 3, 40, 5, 3, 0.9
add = jax.jit(Replay.add)


def fill(seed, steps):
    """Random episodes whose observations are all different. Gives each step's episode and age."""
    rng, replay = np.random.default_rng(seed), Replay.create(ENVS, CAPACITY, 2)
    names = iter(range(1, 10**6))
    episodes = [{"obs": [next(names)], "act": [], "rew": [], "end": None} for _ in range(ENVS)]
    index = {}
    for _ in range(steps):
        observation = np.float32([[e["obs"][-1]] for e in episodes])
        age = np.int32([len(e["act"]) for e in episodes])
        action, reward = rng.random((ENVS, 1), np.float32), rng.random(ENVS, np.float32)
        end = rng.choice(
            ["", "terminated", "truncated", "diverged"], ENVS, p=[0.85, 0.05, 0.05, 0.05]
        )
        following = np.float32([[next(names)] for _ in episodes])
        action[end == "diverged"] = np.nan
        flags = [end == kind for kind in ("terminated", "truncated", "diverged")]
        replay = add(replay, observation, age, action, TimeStep(following, reward, *flags, age * 0))
        for env, episode in enumerate(episodes):
            if end[env] != "diverged":
                index[episode["obs"][-1]] = episode, age[env]
                episode["obs"].append(following[env, 0])
                episode["act"].append(action[env, 0])
                episode["rew"].append(reward[env])
            if end[env]:
                episode["end"] = end[env]
                episodes[env] = {"obs": [next(names)], "act": [], "rew": [], "end": None}
    return replay, index


@jax.jit
def draw(replay, key, offset):
    env, time = sampling.draw_places(replay, key, 1024, 2, HISTORY)
    return (
        sampling.windows(replay, env, time, HISTORY, 1),
        sampling.transitions(replay, env, time, 1),
        sampling.transitions(replay, env, time, 1, N_STEP, GAMMA, offset),
    )


@pytest.mark.parametrize("steps", [1, 7, 36, 39, 40, 41, 200])
@pytest.mark.parametrize("seed", range(4))
def test_windows_and_returns_across_episode_ends_and_wrap_around(seed, steps):
    replay, index = fill(seed, steps)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(replay))
    windows, now, later = jax.device_get(draw(replay, jax.random.key(seed), offset := seed % 3))
    assert not (later.valid & ~now.valid).any()
    _, rows = np.unique(now.observation[:, 0] * now.valid, return_index=True)
    rows = [row for row in rows if now.valid[row]]
    assert len(rows) >= min(steps, 25) * ENVS * 0.6
    for row in rows:
        episode, t = index[now.observation[row, 0]]
        obs, act, rew = episode["obs"], episode["act"], episode["rew"]
        padded = [(obs[0], 0)] * HISTORY + list(zip(obs, act, strict=False))
        np.testing.assert_array_equal(windows[row], padded[t : t + HISTORY])
        t += offset
        assert later.valid[row] == (t < len(act))
        if later.valid[row]:
            n = min(N_STEP, len(act) - t)
            terminal = episode["end"] == "terminated" and t + n == len(act)
            assert (later.observation[row], later.action[row]) == (obs[t], act[t])
            assert later.next_observation[row] == obs[t + n]
            assert later.reward[row] == pytest.approx(sum(GAMMA**k * rew[t + k] for k in range(n)))
            assert later.discount[row] == pytest.approx(0 if terminal else GAMMA**n)


def test_the_acting_window_is_the_one_that_replay_rebuilds():
    replay, index = fill(0, 30)
    windows, now, _ = jax.device_get(draw(replay, jax.random.key(0), 0))
    for row in np.flatnonzero(now.valid)[:30]:
        episode, t = index[now.observation[row, 0]]
        window = start_window(np.float32(episode["obs"][:1]), 1, HISTORY)
        for observation, action in zip(episode["obs"][:t], episode["act"], strict=False):
            window = push_window(window, np.float32([observation]), np.float32([action]))
        np.testing.assert_array_equal(window, windows[row])


@pytest.mark.parametrize("group_size", [2, 4])
def test_groups_share_an_env_do_not_overlap_and_cover_the_buffer_evenly(group_size):
    replay, _ = fill(0, 200)
    env, time = jax.device_get(
        sampling.draw_places(replay, jax.random.key(0), 2**15, group_size, HISTORY)
    )
    assert (np.ptp(env.reshape(-1, group_size), axis=1) == 0).all()
    assert np.diff(np.sort(time.reshape(-1, group_size)), axis=1).min() >= HISTORY
    counts = np.bincount(np.asarray(replay.cursor)[env] - time)[1:]
    assert len(counts) == CAPACITY - HISTORY - 1
    assert counts.min() > 0.85 * counts.mean()


def test_overlapping_windows_are_not_compared():
    separate = sampling.separate_windows(np.array([0, 0, 0, 1]), np.array([10, 14, 15, 10]), 5)
    assert separate[0].tolist() == [False, False, True, True]
