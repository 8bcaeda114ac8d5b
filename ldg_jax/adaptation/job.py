"""One adaptation, checked: what is adapted, to what, and how."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from etils import epath

from ldg_jax import settings
from ldg_jax.adaptation.collect import collect
from ldg_jax.adaptation.config import AdaptConfig, resolve
from ldg_jax.adaptation.encoders import FunctionEncoder
from ldg_jax.adaptation.recording import Recording, read_recording
from ldg_jax.adaptation.subjects import PixelSubject, SensorSubject, Subject
from ldg_jax.envs.shifts import Shift
from ldg_jax.errors import InputError
from ldg_jax.evaluation.protocols import full_range
from ldg_jax.evaluation.suite import EvalConfig, own_cells
from ldg_jax.losses.alignment import energy_distance
from ldg_jax.policy.policy import Policy
from ldg_jax.policy.storage import load_policy

_ACTION_PAIRS = 1024
_PLAYED_STEPS = 256


@dataclasses.dataclass(frozen=True)
class Job:
    """Either `policy` is set, or `function` and its `params`."""

    config: AdaptConfig
    name: str
    policy: Policy | None
    function: Any
    params: Any
    shift: Shift | None
    recorded: dict[str, Recording]
    """By the field that named each: `data` and `source_data`."""

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """Its `config.yaml`. The digest tells whether weights or data have changed since."""
        digest = hashlib.sha256()
        for leaf in jax.tree.leaves((self.params, self.recorded)):
            digest.update(np.ascontiguousarray(leaf).data)
        about = {"source": self.name, "env": self.policy.env if self.policy else None}
        return about | settings.flatten(self.config) | {"digest": digest.hexdigest()[:16]}

    def recordings(self) -> tuple[Recording, Recording, float]:
        """The source, the target, and the gap between their actions."""
        config, policy = self.config, self.policy
        episodes, steps, seeds = config.episodes, config.episode_steps, self._seeds
        if not (target := self.recorded.get("data")):
            assert policy and self.shift
            target = collect(policy, [self.shift], episodes, steps, seeds[0])
        elif policy and policy.world.pixels:  # The states that come up depend on the length.
            steps = int(target.ages.max()) + 1
            episodes = max(8, -(-episodes * config.episode_steps // steps))
        if source := self.recorded.get("source_data"):
            return source, target, action_gap(source, target)
        assert policy
        trials = []
        # A log that is not of random actions may be the policy's.
        for own_actions in (False, True):
            source = collect(policy, self._trained_on, episodes, steps, seeds[1], own_actions)
            trials.append((source, target, action_gap(source, target)))
            if trials[-1][2] <= config.max_action_gap:
                break
        return min(trials, key=lambda trial: trial[2])

    def subject(self, source: Recording, target: Recording) -> Subject:
        """How its encoder is reached."""
        if self.policy is None:
            return Subject(FunctionEncoder(self.function), self.params)
        if self.policy.world.pixels:
            return PixelSubject(self.policy, None if "source_data" in self.recorded else self._play)
        return SensorSubject(self.policy, source, target)

    def _play(self) -> Recording:
        """As many steps as a side has, but in episodes long enough to reach the policy's stride."""
        assert self.policy
        steps = min(_PLAYED_STEPS, self.policy.agent.task.episode_steps)
        episodes = -(-self.config.episodes * self.config.episode_steps // steps)
        return collect(self.policy, self._trained_on, episodes, steps, self._seeds[2], True)

    @property
    def _seeds(self) -> list[int]:
        """Of the episodes of target, source and the policy's own play."""
        return (
            np.random.SeedSequence(self.config.seed, spawn_key=(7,)).generate_state(3) >> 1
        ).tolist()

    @property
    def _trained_on(self) -> list[Shift]:
        """Half nominal. A model of random robots alone is blurred, and biases a correction."""
        assert self.policy
        world, task = self.policy.world, self.policy.agent.task
        varied = dataclasses.replace(full_range(task), **world.ranges(task)._asdict())
        return [Shift()] if world.anchor_share == 1 else [Shift(), varied]


def action_gap(one: Recording, other: Recording) -> float:
    """The energy distance between successive pairs of actions, for each action dimension."""

    def pairs(recording: Recording) -> np.ndarray:
        places = np.random.default_rng(0).choice(recording.transitions, _ACTION_PAIRS)
        now, following = recording.actions[places], recording.actions[places + 1]
        return np.concatenate([now, following - now], axis=1) / np.sqrt(now.shape[1])

    return max(0.0, float(jax.jit(energy_distance)(pairs(one), pairs(other))))


def plan(source: Any, fields: Mapping[str, Any], params: Any = None) -> Job:
    """Checks all that can be checked before any work. `source` is as for `adapt`."""
    fields, function, policy = dict(fields), None, None
    if callable(source):
        function, name = source, getattr(source, "__name__", "encoder")
    elif isinstance(source, Policy):
        policy, name = source, f"{source.method} on {source.env}"
    else:
        policy, name = load_policy(source), os.fspath(epath.Path(source))
    given = {key: fields[key] for key in ("data", "source_data") if fields.get(key) is not None}
    fields |= {key: "arrays" for key, data in given.items() if isinstance(data, Mapping)}
    config = resolve(fields, policy.fields if policy else None)
    if not (config.shift or config.data):
        raise InputError("name the target: a simulated shift, or recorded data")
    if config.likelihood and (not policy or policy.world.pixels):
        raise InputError("likelihood is for state policies")
    given = {key: data for key, data in given.items() if getattr(config, key)}
    if policy is None:
        if params is None or len(given) < 2:
            raise InputError("an encoder function needs params, data and source_data")
        recorded = {key: read_recording(data) for key, data in given.items()}
        shapes = [(r.observations.shape[1:], r.actions.shape[1:]) for r in recorded.values()]
        if shapes[0] != shapes[1]:
            raise InputError(f"the recordings' observations and actions differ in shape: {shapes}")
        return Job(config, name, None, function, params, None, recorded)
    _check_policy(policy, config, name)
    sizes = policy.observation_shape, policy.action_shape[0]
    recorded = {key: read_recording(data, *sizes) for key, data in given.items()}
    return Job(config, name, policy, None, policy.params, _shift(config, policy), recorded)


def _check_policy(policy: Policy, config: AdaptConfig, name: str) -> None:
    if policy.fields.get("adapted_from"):
        raise InputError(f"{name} is adapted already: adapt {policy.fields['adapted_from']} anew")
    if config.method == "pad" and getattr(policy.params, "inverse", None) is None:
        raise InputError(f"pad needs the inverse head of a sac_inv run, and {name} has none")
    EvalConfig(config.referee).check(policy.agent.task, policy.method, False)


def _shift(config: AdaptConfig, policy: Policy) -> Shift | None:
    if not config.shift:
        return None
    cells = own_cells(config.shift, policy.agent.task)
    if len(cells) > 1:
        raise InputError(f"an adaptation has one target, and {config.shift} lists {len(cells)}")
    cells[0].shift.check_senses(policy.world.pixels)
    return cells[0].shift
