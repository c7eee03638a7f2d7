import numpy as np
import pytest

import nerve
from nerve.signals import find_bad_contacts

NOISE = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
LIVE = {
    "rectified, at rest": np.where([True, True, False, True], 0.0024, np.abs(NOISE)),
    "held": np.repeat(NOISE[:40], 25, axis=0),
    "one strong muscle": NOISE * [1, 1, 200, 1],
    "clipped": np.clip(NOISE * [300, 20, 20, 20], -128, 127).round(),
    "coarse": (NOISE * [0.01, 0.6, 0.6, 0.6]).round(),
}


@pytest.mark.parametrize("kind", LIVE)
def test_live_muscle_channels_reach_the_windows_untouched(kind):
    signal = np.tile(LIVE[kind], (3, 1))
    assert not find_bad_contacts(signal, cuff=False).any()
    windows = nerve.extract(nerve.Recording.from_array(signal, 1000, label="a"), band=None)
    assert (len(windows), windows.preprocessing.ignore) == ((3000 - 100) // 25 + 1, ())


@pytest.mark.parametrize("level", [0, 5, np.nan])
def test_a_lifeless_muscle_channel_is_found(level):
    signal = np.where([False, True, False, False], level, NOISE)
    assert find_bad_contacts(signal, cuff=False).tolist() == [False, True, False, False]
