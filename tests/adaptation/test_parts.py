"""Losses, recordings and statistic matching, against values that are known."""

import jax
import numpy as np
import pytest
from scipy import ndimage, stats

from ldg_jax import InputError, settings
from ldg_jax.adaptation import matching
from ldg_jax.adaptation.job import action_gap
from ldg_jax.adaptation.recording import Recording, read_recording
from ldg_jax.adaptation.rehearsal import Rehearsal
from ldg_jax.adaptation.scenes import still_background
from ldg_jax.adaptation.sides import Side
from ldg_jax.adaptation.subjects import PixelSubject
from ldg_jax.losses.alignment import (
    energy_distance,
    joint_student_nll,
    student_nll,
    student_scatter,
)
from ldg_jax.methods.registry import get_method
from ldg_jax.networks.retouch import Retouch, warp
from ldg_jax.policy.policy import Policy
from ldg_jax.training.presets import resolve


def test_the_energy_distance_is_scipys_and_is_unbiased():
    rng = np.random.default_rng(0)
    x, y, same = rng.normal(size=(3, 1500, 1)).astype(np.float32)
    expected = stats.energy_distance(x[:, 0], 2 * y[:, 0] + 1) ** 2
    assert energy_distance(x, 2 * y + 1) == pytest.approx(expected, abs=3e-3)
    small = jax.vmap(energy_distance)(x.reshape(-1, 5, 1), same.reshape(-1, 5, 1))
    assert abs(small.mean()) < 0.05


def test_the_likelihood_is_students_t():
    mean, log_scale, actual = np.random.default_rng(0).normal(size=(3, 6, 2))
    expected = -stats.t(4, mean, np.exp(log_scale)).logpdf(actual).sum(-1)
    assert np.ptp(student_nll(mean, log_scale, actual) - expected) < 1e-5


def test_the_joint_likelihood_and_its_scatter_are_scipys():
    scatter = np.array([[0.25, 0.4], [0.4, 4.0]])
    law = stats.multivariate_t([0, 0], scatter, df=4, seed=0)
    errors = law.rvs(20_000)
    np.testing.assert_allclose(student_scatter(errors), scatter, rtol=0.05)
    assert np.ptp(joint_student_nll(errors[:9], scatter) + law.logpdf(errors[:9])) < 1e-4


def test_the_warp_is_scipys():
    image = np.random.default_rng(0).random((2, 9, 9)).astype(np.float32)
    homography = np.array([[0.9, 0.3, 0.1], [-0.2, 1.1, 0], [0.1, 0, 1]])
    y, x = np.mgrid[-1:1:9j, -1:1:9j]
    u, v, w = np.tensordot(homography, [x, y, np.ones_like(x)], 1)
    places = 4 * (np.array([v, u]) / w + 1)
    expected = ndimage.map_coordinates(image[1], places, order=1, mode="grid-constant")
    np.testing.assert_allclose(jax.jit(warp)(image, homography)[1], expected, atol=1e-5)


def test_matching_undoes_gains_and_offsets():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(3, 3))
    source, unseen = rng.normal(size=(2, 50_000, 3)) @ mixing
    for correction in matching.match_sensors(source, unseen * [2, 0.5, 1] + [0, 3, -1]):
        fixed = correction(unseen[:100] * [2, 0.5, 1] + [0, 3, -1])
        np.testing.assert_allclose(fixed, unseen[:100], atol=0.1)


def test_whitening_decorrelates_and_its_inverse_undoes_it():
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(5000, 3)) @ [[1, 0.9, 0], [0, 0.5, 0], [0, 0, 30]] + 7).astype("f")
    white = matching.whitening(rows)
    np.testing.assert_allclose(np.cov(white(rows).T), np.eye(3), atol=0.02)
    np.testing.assert_allclose(white.inverse().after(white)(rows), rows, atol=1e-3)


def scenes(seed, background, colors, shift=0):
    """One square that slides along a row, and another along a column."""
    frames = np.tile(background, (1024, 1, 1, 1)).astype(np.uint8)
    for frame, (a, b) in zip(
        frames, np.random.default_rng(seed).integers(14, size=(1024, 2)), strict=True
    ):
        frame[4:8, shift + 3 + a : shift + 7 + a] = colors[0]
        frame[12 + b : 16 + b, shift + 18 : shift + 22] = colors[1]
    return Recording(frames, np.zeros((1024, 1)), np.arange(1024) % 64 == 0)


def test_the_background_is_found_where_a_robot_is_most_of_the_time():
    rng = np.random.default_rng(0)
    photo = rng.integers(60, 100, (32, 32, 3), np.uint8)
    frames = np.tile(photo, (200, 1, 1, 1))
    for frame, (row, column) in zip(frames, rng.integers(3, 17, (200, 2)), strict=True):
        frame[row : row + 12, column : column + 12] = [250, 160, 60]
    assert np.abs(np.median(frames, axis=0) - photo).max() > 100
    np.testing.assert_array_equal(still_background(frames), photo)


def test_matching_repaints_a_scene_whose_background_colours_and_place_have_changed():
    plain, colors = np.full((32, 32, 3), 40), ([250, 160, 60], [60, 200, 250])
    photo = np.random.default_rng(0).integers(60, 140, (32, 32, 3))
    target = scenes(1, photo, ([20, 250, 20], [250, 20, 250]), shift=3)
    candidates = matching.match_frames(scenes(0, plain, colors), target)
    truth = scenes(1, plain, colors).observations[:64]
    retouched = jax.jit(lambda retouch: retouch(target.observations[:64]))
    moving = (truth != 40).any(-1)
    errors = [np.abs(retouched(each) - truth)[moving].mean() for each in candidates]
    assert errors[-1] < 25 < 60 < min(errors[:4])


def test_rehearsal_teaches_an_encoder_to_overlook_a_small_misplacement():
    given = {
        "env": "reach",
        "method": "sac",
        "preset": "tiny",
        "image_size": 32,
        "image_pooling": 1,
    }
    fields = settings.flatten(resolve(given))
    policy = Policy(fields, jax.jit(get_method(fields).agent().init)(jax.random.key(0)))
    plain, colors = np.full((32, 32, 3), 40), ([250, 160, 60], [60, 200, 250])
    subject = PixelSubject(policy, lambda: scenes(0, plain, colors))
    still = Retouch.identity(32).replace(source_background=np.float32(plain))
    source = scenes(1, plain, colors)
    assert subject.rehearsal(still, source, 0) is None
    rehearsal = subject.rehearsal(still.replace(homography=2 * still.homography), source, 0)
    trained = jax.jit(Rehearsal.advance)(rehearsal, rehearsal.init(subject.params), 0, 200, 200)

    stacks = scenes(2, plain, colors).observations[:192].reshape(64, 3, 32, 32, 3)
    read = jax.jit(subject.encoder.__call__)
    meant, darker_and_moved = read(subject.params, stacks), 0.8 * np.roll(stacks, 1, axis=3) + 8
    before, after = (
        np.mean((read(params, darker_and_moved) - meant) ** 2)
        for params in (subject.params, trained.params)
    )
    assert after < 0.8 * before


def arrays(**changes):
    rng = np.random.default_rng(0)
    whole = {
        "observations": rng.normal(size=(400, 3)),
        "actions": rng.uniform(-1, 1, (400, 2)),
        "episode_starts": np.arange(400) % 50 == 0,
    }
    return {name: value for name, value in (whole | changes).items() if value is not None}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"actions": None}, "has no actions"),
        ({"actions": np.zeros((399, 2))}, "400 observations but 399 actions"),
        ({"actions": np.zeros((400, 5))}, r"must be \[steps, 2\]"),
        ({"actions": np.full((400, 2), 30.0)}, "reach 30"),
        ({"observations": np.zeros((400, 4))}, r"must be \[steps, 3\]"),
        ({"observations": np.where(np.arange(400)[:, None] == 7, np.nan, np.ones(3))}, "at step 7"),
        ({"observations": np.array([{}] * 400)}, "not an .npz of plain arrays"),
        ({"episode_starts": np.arange(400)}, "one true or false"),
        ({"episode_starts": np.arange(400) % 2}, "199 transitions"),
    ],
)
def test_a_bad_recording_is_refused_by_its_cause(changes, cause, tmp_path):
    np.savez(tmp_path / "log.npz", **arrays(**changes))
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path / "log.npz", (3,), 2)


def test_frames_are_resized_and_other_arrays_are_not_read(tmp_path):
    frames = np.zeros((400, 12, 16, 4), np.uint8)
    frames[:, :, 8:] = [10, 20, 30, 255]
    np.savez_compressed(tmp_path / "log.npz", **arrays(observations=frames), rewards=np.array([{}]))
    recording = read_recording(tmp_path / "log.npz", (2, 2, 3), 2)
    assert recording.observations[0].tolist() == [[[0, 0, 0], [10, 20, 30]]] * 2
    with pytest.raises(InputError, match="must be RGB frames"):
        read_recording(arrays(observations=frames.transpose(0, 3, 1, 2)), (2, 2, 3), 2)


def test_no_transition_crosses_an_episode_or_is_both_held_out_and_trained_on():
    side = Side.of(read_recording(arrays(observations=np.arange(400.0)[:, None])))
    training, held_out = set(side.training.tolist()), set(side.held_out.tolist())
    assert not training & held_out
    assert training | held_out == {step for step in range(400) if step % 50 != 49}
    assert side.stacks(np.array([51, 55]), 3)[..., 0].tolist() == [[50, 50, 51], [53, 54, 55]]


def test_a_policys_smooth_actions_are_unlike_random_ones():
    one = Recording(**arrays())
    other = one._replace(actions=np.random.default_rng(1).uniform(-1, 1, (400, 2)))
    smooth = one._replace(actions=np.sin(np.arange(400)[:, None] / [5, 7]))
    assert action_gap(one, other) < 0.02 < 0.1 < action_gap(one, smooth)
