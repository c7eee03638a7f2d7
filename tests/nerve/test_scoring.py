import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import nerve
from nerve.scoring.cnn import escape_net, small_cnn

FIXED = nerve.Preprocessing(mode="fixed", window=0.1)


def labelled(trials, sizes=(40, 60), subjects=("a",)):
    """Each trial's windows overlap by three quarters, and the first input tells the class."""
    rows = [
        (subject, f"class{label}", trial, 0.025 * at, label)
        for subject in subjects
        for label, size in enumerate(sizes)
        for trial in range(trials)
        for at in range(size)
    ]
    who, labels, trial, times, level = map(np.array, zip(*rows, strict=True))
    values = np.random.default_rng(0).normal(5, 1, (len(rows), 12, 4))
    values[np.arange(len(rows)), :, level] += 3
    numbers = np.unique(np.c_[who, labels, trial], axis=0, return_inverse=True)[1]
    return nerve.Windows.from_arrays(
        values, labels, subjects=who, trials=numbers, times=times, preprocessing=FIXED
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(1, 10), st.lists(st.integers(30, 60), min_size=2, max_size=4))
def test_the_split_is_balanced_and_shares_no_sample(trials, sizes):
    train, test = nerve.split(labelled(trials, sizes, ("a", "b")))
    for side in (train, test):
        assert len(set(np.unique(side.subjects + side.labels, return_counts=True)[1])) == 1
    assert 0.6 <= len(train) / (len(train) + len(test)) <= 0.82
    near = np.abs(train.times[:, None] - test.times) < 0.0999
    assert not (near & (train.trials[:, None] == test.trials)).any()


def test_ten_trials_split_seven_to_three_and_the_papers_split_mixes_them():
    train, test = nerve.split(labelled(10))
    assert (set(train.trials % 10), set(test.trials % 10)) == (set(range(7)), {7, 8, 9})
    train, test = nerve.split(labelled(10), "random")
    assert (len(train), len(test)) == (560, 240)
    assert set(train.trials) == set(test.trials)


@pytest.mark.parametrize(("sizes", "message"), [((9,), "two classes"), ((40, 1), "too few")])
def test_a_split_that_cannot_be_made_says_why(sizes, message):
    with pytest.raises(ValueError, match=message):
        nerve.split(labelled(1, sizes))


def test_scores_say_when_class_and_recording_are_confounded():
    windows, options = labelled(10), {"hidden": (2,), "epochs": 1, "baselines": ()}
    windows.recordings = windows.labels
    assert "telling recordings apart" in str(nerve.evaluate(windows, **options))
    windows.recordings = windows.trials.astype(str)
    assert not nerve.evaluate(windows, **options).to_dict()["confounded"]


@pytest.mark.parametrize(("protocol", "subject"), [("per_subject", "b"), ("leave_one_out", "a")])
def test_a_subject_of_one_class_is_named_before_any_training(protocol, subject):
    windows = labelled(10, subjects=("a", "b"))
    windows = windows[(windows.subjects == "a") | (windows.labels == "class0")]
    with pytest.raises(ValueError, match=f"subject '{subject}' leaves only one class"):
        nerve.evaluate(windows, **{protocol: True})


def test_scores_match_a_worked_example():
    scores = nerve.score(list("aaabbc"), list("aabbbb"))
    assert scores.confusion.tolist() == [[2, 1, 0], [0, 2, 0], [0, 1, 0]]
    assert scores.precision.tolist() == [1, 0.5, 0]
    assert scores.recall == pytest.approx([2 / 3, 1, 0])
    assert scores.macro_f1 == pytest.approx((0.8 + 2 / 3) / 3)


def test_the_cnns_are_of_their_published_sizes():
    sizes = [sum(p.numel() for p in build().parameters()) for build in (escape_net, small_cnn)]
    assert sizes == [5_821_635, 10_219]


def test_a_cnn_is_seeded_and_leaves_the_global_generator_alone():
    windows, before = labelled(1), torch.get_rng_state()
    first, second = (nerve.CNN(epochs=2).fit(windows.values, windows.labels) for _ in "12")
    assert torch.equal(first.module_[-1].weight, second.module_[-1].weight)
    assert torch.equal(torch.get_rng_state(), before)


def test_every_model_and_protocol_learns_an_easy_task():
    options = {"hidden": (16,), "epochs": 30, "learning_rate": 0.01}
    windows = labelled(10, (10, 12), ("a", "b", "c"))
    results = nerve.evaluate(windows, per_subject=True, leave_one_out=True, **options).results
    assert {(r.protocol, r.training_windows, r.scores.support.sum()) for r in results} == {
        ("pooled", 420, 180),
        ("per-subject", 140, 60),
        ("leave-one-out", 280, 60),
    }
    results += nerve.evaluate(windows, baselines=["small-cnn", "escape-net"], **options).results
    assert min(result.scores.macro_f1 for result in results) > 0.9
