"""The host's side of ILA: it calls the jitted loops, and decides what to keep."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ldg_jax import parallel
from ldg_jax.adaptation.aligner import Aligner, AlignState, Units
from ldg_jax.adaptation.config import AdaptConfig
from ldg_jax.adaptation.journal import Journal
from ldg_jax.adaptation.recording import Recording
from ldg_jax.adaptation.sides import Side, Source, Steps
from ldg_jax.adaptation.subjects import Subject
from ldg_jax.losses.alignment import energy_distance
from ldg_jax.methods.learner import Metrics, Params
from ldg_jax.policy.policy import Correction

_PRETRAIN_CHUNK = 500
_LIKELIHOOD_MARGIN = 0.1
"""Nats for each step and sensor."""
_DISTANCE_MARGIN = 0.004
_NOISE_MARGINS = 2.0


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
def _judge(aligner: Aligner, state: AlignState, params: Params) -> tuple[Metrics, jax.Array]:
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


def run_loop(
    config: AdaptConfig,
    subject: Subject,
    source: Recording,
    target: Recording,
    journal: Journal,
    score: Callable[[Params, Correction], float] | None,
) -> Outcome | None:
    """Adapts, or resumes. Gives None if a signal stopped it. `score` only feeds the log."""

    def side(recording: Recording, correction: Correction = None) -> Side:
        inputs = subject.inputs(recording.observations, correction)
        return Side.of(recording._replace(observations=inputs))

    latents = Source.encode(side(source), subject.encoder, subject.params, config.shift_pixels)
    aligner = Aligner(subject.encoder, latents, side(target), jax.jit(Units.of)(latents), config)
    arguments = aligner, subject.params, jax.random.PRNGKey(config.seed)
    init = jax.jit(Aligner.init)
    state = journal.restore(init.eval_shape(*arguments)) or init(*arguments)

    def advance(update: Callable[..., Any], until: int, chunk: int, phase: str) -> Any:
        """Yields after each chunk."""
        nonlocal state
        jitted = spread_over_devices(update, config.batch_size)
        while (step := int(state.step)) < until and not journal.stopping:
            count, began = min(chunk, until - step), time.monotonic()
            state = jax.block_until_ready(jitted(aligner, state, count))
            speed = count / (time.monotonic() - began)
            journal.progress.show(step + count, config.pretrain_steps + config.steps, speed, phase)
            yield
            journal.save(int(state.step), state)

    def judged(correction: Correction, params: Params, own: Aligner) -> _Candidate:
        metrics, latents = jax.device_get(_judge(own, state, params))
        return _Candidate(correction, params, {k: float(v) for k, v in metrics.items()}, latents)

    def log(step: int, metrics: dict[str, float], kept: _Candidate | None) -> None:
        if score and kept and config.score_every and step % config.score_every == 0:
            metrics = metrics | {"episode_return": score(kept.params, kept.correction)}
        journal.log(step, metrics)

    def pretrained() -> bool:
        list(advance(Aligner.pretrain, config.pretrain_steps, _PRETRAIN_CHUNK, "dynamics"))
        return not journal.stopping

    if config.likelihood and not pretrained():  # A distance needs no model, so that one can wait.
        return None
    chance, reference = jax.device_get(_chance_distance(aligner))
    margin = (
        _LIKELIHOOD_MARGIN if config.likelihood else _DISTANCE_MARGIN + _NOISE_MARGINS * abs(chance)
    )
    margin *= config.safe
    kept = before = judged(None, subject.params, aligner)

    def settled() -> bool:
        """Whether no update could be clearly better. A likelihood has no such floor."""
        return config.safe and not config.likelihood and kept.metrics["misfit"] <= margin

    if config.match_statistics and not settled():
        for correction in subject.corrections(source, target):
            trial = aligner.replace(target=_held_out_under(correction, subject, target, aligner))
            candidate = judged(correction, subject.start(correction), trial)
            # They come simplest first, and a later one has to earn its place.
            if candidate.metrics["misfit"] < kept.metrics["misfit"] - margin / 8:
                kept = candidate
    if int(state.step) <= config.pretrain_steps:
        state = state.replace(encoder=state.encoder._replace(params=kept.params), best=kept.params)
        log(0, before.metrics, before)
    if config.steps and not settled():
        if not pretrained():
            return None
        aligner = aligner.replace(target=side(target, kept.correction))
        last = config.pretrain_steps + config.steps
        for _ in advance(Aligner.align, last, config.check_every, "aligning"):
            now = judged(kept.correction, state.encoder.params, aligner)
            if not config.safe or now.metrics["misfit"] < state.best_misfit:
                state = state.replace(
                    best=now.params, best_misfit=np.float32(now.metrics["misfit"])
                )
            log(int(state.step) - config.pretrain_steps, now.metrics, now)
        if journal.stopping:
            return None
        trained = judged(kept.correction, state.best, aligner)
        needed = 0 if config.likelihood else margin
        if not config.safe or trained.metrics["misfit"] < kept.metrics["misfit"] - needed:
            kept = trained
    if config.safe and not kept.metrics["misfit"] < before.metrics["misfit"] - margin:
        kept = before
    facts = {
        f"{name}_{when}": each.metrics[name]
        for name in ("distance", "misfit")
        for when, each in (("before", before), ("after", kept))
    }
    return Outcome(
        None if kept is before else subject.adapted(kept.params, kept.correction),
        facts | {"margin": float(margin)},
        {"source": reference.latent, "before": before.latents, "after": kept.latents},
    )


def _held_out_under(
    correction: Correction, subject: Subject, target: Recording, aligner: Aligner
) -> Side:
    """The target, with a correction applied to just the steps that its held-out rows read."""
    side = aligner.target
    reach = np.arange(1 - subject.encoder.depth, 2)
    needed = np.unique(np.maximum(np.asarray(side.held_out)[:, None] + reach, 0))
    inputs = np.array(side.observations)
    inputs[needed] = subject.inputs(target.observations[needed], correction)
    return side.replace(observations=inputs)
