"""The host's side of ILA: it calls the jitted loops, and decides what to keep."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ldg_jax import parallel
from ldg_jax.adaptation.aligner import Aligner, AlignState, Units
from ldg_jax.adaptation.config import AdaptConfig
from ldg_jax.adaptation.journal import Journal
from ldg_jax.adaptation.recording import Recording
from ldg_jax.adaptation.rehearsal import Rehearsal
from ldg_jax.adaptation.sides import Side, Source, Steps
from ldg_jax.adaptation.subjects import Subject
from ldg_jax.losses.alignment import energy_distance
from ldg_jax.methods.learner import Metrics, Params
from ldg_jax.policy.policy import Correction

_PRETRAIN_CHUNK = 500
_REHEARSAL_CHUNK = 100
_LIKELIHOOD_MARGIN = 0.25
"""Nats for each step and sensor. Good sensors can gain 0.1 by fitting the model's own errors."""
_DISTANCE_MARGIN = 0.004
_NOISE_MARGINS = 2.0
_LEFT_FOR_UPDATES = 0.25
"""Of the distance. Where a correction leaves less, updates do more harm than good."""


class Outcome(NamedTuple):
    """What an adaptation ends with."""

    result: tuple[Params, Correction] | None
    """None if the policy is best left alone."""
    facts: dict[str, Any]
    latents: dict[str, np.ndarray]


class _Candidate(NamedTuple):
    correction: Correction
    params: Params
    metrics: dict[str, float]
    latents: np.ndarray

    @property
    def misfit(self) -> float:
        return self.metrics["misfit"]


def spread_over_devices(function: Callable[..., Any], batch_size: int) -> Callable[..., Any]:
    """Jits `function`, whose arguments all devices hold, and of whose batch each takes a share."""
    mesh = Mesh(
        jax.local_devices()[: math.gcd(batch_size, jax.local_device_count())], parallel.AXIS
    )
    if mesh.size == 1:
        return jax.jit(function)
    whole = PartitionSpec()
    shared = jax.shard_map(function, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    jitted, place = jax.jit(shared), NamedSharding(mesh, whole)
    return lambda *arguments: jitted(*jax.device_put(arguments, place))


@jax.jit
def _on_held_out(aligner: Aligner, state: AlignState, params: Params) -> tuple[Metrics, jax.Array]:
    steps = aligner.target.steps(aligner.encoder, params, aligner.target.held_out)
    return aligner.judge(state, params, steps), steps.latent


@jax.jit
def _chance_distance(aligner: Aligner) -> tuple[jax.Array, Steps]:
    """Between the source's first and second half, which differ only by their episodes."""
    source, rows = aligner.source, len(aligner.target.held_out)
    places = source.side.training
    order = jax.numpy.argsort(places < len(places) // 2, stable=True)
    halves = [source.steps(places[own]) for own in (order[:rows], order[-rows:])]
    return energy_distance(*map(aligner.units.whole, halves)), source.steps(places[:rows])


class Loop:
    """One adaptation, from where its journal left off. `score` only feeds the log."""

    def __init__(
        self,
        config: AdaptConfig,
        subject: Subject,
        source: Recording,
        target: Recording,
        journal: Journal,
        score: Callable[[Params, Correction], float] | None,
    ) -> None:
        self._config = config
        self._subject = subject
        self._source, self._target = source, target
        self._journal = journal
        self._score = score
        encoder, params = subject.encoder, subject.params
        latents = Source.encode(self._side(source), encoder, params, config.shift_pixels)
        units = jax.jit(Units.of)(latents)
        self._aligner = Aligner(encoder, latents, self._side(target), units, config)
        init, arguments = jax.jit(Aligner.init), (params, jax.random.PRNGKey(config.seed))
        saved = journal.restore(init.eval_shape(self._aligner, *arguments))
        self._state = saved or init(self._aligner, *arguments)

    def run(self) -> Outcome | None:
        """Tries each stage, and keeps the best. Gives None if a signal stopped it."""
        config = self._config
        if config.likelihood and not self._pretrain():  # A distance needs no model.
            return None
        chance, reference = jax.device_get(_chance_distance(self._aligner))
        alike = _DISTANCE_MARGIN + _NOISE_MARGINS * abs(float(chance))
        margin = config.safe * (_LIKELIHOOD_MARGIN if config.likelihood else alike)
        # Under this misfit, nothing could be clearly better. A likelihood has no such floor.
        floor = margin if config.safe and not config.likelihood else -math.inf

        kept = before = self._judge(None, self._subject.params, self._aligner)
        if int(self._state.step) <= config.pretrain_steps:
            self._log(0, before)
        if config.match_statistics and kept.misfit > floor:
            kept = self._rehearse(self._match(kept, margin), margin)
            if self._journal.stopping:
                return None
            if config.safe and not config.likelihood:
                floor = max(floor, _LEFT_FOR_UPDATES * before.misfit)
        if config.steps and kept.misfit > floor:
            trained = self._align(kept)
            if trained is None:
                return None
            # Updates can lower a distance by fitting its noise, so they must win by the margin.
            if not config.safe or trained.misfit < kept.misfit - margin * (not config.likelihood):
                kept = trained
        if config.safe and kept.misfit >= before.misfit - margin:
            kept = before
        facts = {
            f"{name}_{when}": each.metrics[name]
            for name in ("distance", "misfit")
            for when, each in (("before", before), ("after", kept))
        }
        return Outcome(
            None if kept is before else self._subject.adapted(kept.params, kept.correction),
            facts | {"margin": margin, "partial": not config.likelihood and kept.misfit > alike},
            {"source": reference.latent, "before": before.latents, "after": kept.latents},
        )

    def _match(self, kept: _Candidate, margin: float) -> _Candidate:
        """The best correction. They come simplest first, and a later one must earn its place."""
        for correction in self._subject.corrections(self._source, self._target):
            candidate = self._judge_under(correction, self._subject.start(correction))
            if candidate.misfit < kept.misfit - margin / 8:
                kept = candidate
        return kept

    def _rehearse(self, kept: _Candidate, margin: float) -> _Candidate:
        """It helps most in states that the target may not show, so it need only do no harm."""
        config, journal, steps = self._config, self._journal, self._config.rehearsal_steps
        rehearsal = steps and self._subject.rehearsal(kept.correction, self._source, config.seed)
        if not rehearsal:
            return kept
        trained, advance = rehearsal.init(kept.params), jax.jit(Rehearsal.advance)
        for first in range(0, steps, _REHEARSAL_CHUNK):
            last, began = min(first + _REHEARSAL_CHUNK, steps), time.monotonic()
            trained = jax.block_until_ready(advance(rehearsal, trained, first, last, steps))
            speed = (last - first) / (time.monotonic() - began)
            journal.progress.show(last, steps, speed, "rehearsing")
            if journal.signalled():
                return kept
        candidate = self._judge_under(kept.correction, trained.params)
        return candidate if candidate.misfit < kept.misfit + margin else kept

    def _pretrain(self) -> bool:
        """Whether it came to its end."""
        list(self._advance(Aligner.pretrain, self._config.pretrain_steps, _PRETRAIN_CHUNK))
        return not self._journal.stopping

    def _align(self, start: _Candidate) -> _Candidate | None:
        """The best encoder that updates from `start` pass by, or without `safe` the last."""
        config = self._config
        if not self._pretrain():
            return None
        if int(self._state.step) == config.pretrain_steps:
            encoder = self._state.encoder._replace(params=start.params)
            self._state = self._state.replace(encoder=encoder, best=start.params)
        self._aligner = self._aligner.replace(target=self._side(self._target, start.correction))
        last = config.pretrain_steps + config.steps
        for step in self._advance(Aligner.align, last, config.check_every):
            now = self._judge(start.correction, self._state.encoder.params, self._aligner)
            if not config.safe or now.misfit < self._state.best_misfit:
                self._state = self._state.replace(
                    best=now.params, best_misfit=np.float32(now.misfit)
                )
            self._log(step - config.pretrain_steps, now)
        if self._journal.stopping:
            return None
        return self._judge(start.correction, self._state.best, self._aligner)

    def _advance(self, update: Callable[..., Any], until: int, chunk: int) -> Iterator[int]:
        """Yields the step after each chunk, before the state is saved."""
        config, journal = self._config, self._journal
        jitted = spread_over_devices(update, config.batch_size)
        while (step := int(self._state.step)) < until and not journal.stopping:
            count, began = min(chunk, until - step), time.monotonic()
            self._state = jax.block_until_ready(jitted(self._aligner, self._state, count))
            step, speed = step + count, count / (time.monotonic() - began)
            phase = "dynamics" if step <= config.pretrain_steps else "aligning"
            journal.progress.show(step, config.pretrain_steps + config.steps, speed, phase)
            yield step
            journal.save(step, self._state)

    def _side(self, recording: Recording, correction: Correction = None) -> Side:
        inputs = self._subject.inputs(recording.observations, correction)
        return Side.of(recording._replace(observations=inputs))

    def _judge(self, correction: Correction, params: Params, aligner: Aligner) -> _Candidate:
        metrics, latents = jax.device_get(_on_held_out(aligner, self._state, params))
        return _Candidate(correction, params, jax.tree.map(float, metrics), latents)

    def _judge_under(self, correction: Correction, params: Params) -> _Candidate:
        """Corrects only the steps that the held-out rows read."""
        subject, side = self._subject, self._aligner.target
        reach = np.arange(1 - subject.encoder.depth, 2)
        needed = np.unique(np.maximum(np.asarray(side.held_out)[:, None] + reach, 0))
        inputs = np.array(side.observations)
        inputs[needed] = subject.inputs(self._target.observations[needed], correction)
        trial = self._aligner.replace(target=side.replace(observations=inputs))
        return self._judge(correction, params, trial)

    def _log(self, step: int, now: _Candidate) -> None:
        metrics, every = now.metrics, self._config.score_every
        if self._score and every and step % every == 0:
            metrics = metrics | {"episode_return": self._score(now.params, now.correction)}
        self._journal.log(step, metrics)
