import re

import numpy as np
import pytest

import encoders


def test_a_frame_is_the_playing_field_halved():
    screen = np.zeros((210, 160, 3), np.uint8)
    screen[33, :] = screen[194, :] = 255  # just outside the crop
    screen[34 + 21, 7, 2] = 1
    assert np.argwhere(encoders.binary_frame(screen)).tolist() == [[10, 3]]


@pytest.mark.parametrize("seed", range(3))
def test_states_follow_equation_5(seed):
    frames = np.random.default_rng(seed).integers(2, size=(2, 5, 8, 9))
    differences = np.maximum(np.diff(frames, axis=1), 0)
    weighted = np.einsum("btyx,t->byx", differences, [0.25, 0.5, 0.75, 1])
    assert np.array_equal(encoders.grayscale_state(frames), weighted)
    assert np.array_equal(encoders.binary_state(frames), weighted > 0)


def test_feeds():
    state = np.array([[0, 0.25, 1, 1.5]], np.float32)
    held = encoders.constant_intensity(state, 7)
    assert np.array_equal(held, np.tile(state, (7, 1, 1)))
    assert not np.shares_memory(held, state)
    spikes = encoders.bernoulli_spikes(state, 20_000, seed=1)
    assert spikes.mean(axis=0)[0] == pytest.approx([0, 0.25, 1, 1], abs=0.01)
    assert np.array_equal(spikes, encoders.bernoulli_spikes(state, 20_000, seed=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: encoders.binary_frame(np.zeros((84, 84))), "210, 160"),
        (lambda: encoders.binary_state(np.zeros((4, 80, 80))), "5, height"),
        (lambda: encoders.grayscale_state(np.full((5, 2, 2), 255)), "0 and 1"),
        (lambda: encoders.constant_intensity([np.nan], 3), "NaN"),
        (lambda: encoders.bernoulli_spikes([-0.1], 3), "negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("shape", "field"), [((210, 160), 87), ((210, 160, 3), [144, 72, 17])])
def test_a_field_that_is_not_black_needs_its_background_named(shape, field):
    screen = np.full(shape, field, np.uint8)
    screen[34 + 21, 7] = 0
    with pytest.raises(ValueError, match=re.escape(f"background={field}")):
        encoders.binary_frame(screen)
    assert np.argwhere(encoders.binary_frame(screen, field)).tolist() == [[10, 3]]


def test_pixels_are_not_taken_for_chances():
    with pytest.raises(ValueError, match="reach 255"):
        encoders.bernoulli_spikes([[0, 40, 255]], 5)
