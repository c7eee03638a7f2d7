"""A lab's day: test sets, cross-validation, rest, confidence, adapting, delays and searches."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nerve
from nerve.decoder.labelling import fit_logit_scale
from nerve.recordings.recording import Stretch
from nerve.scoring.splits import folds
from nerve.scoring.timing import accuracy_against_time
from tests.nerve.test_signals import RATE, travelling

QUICK = {"hidden": (16,), "epochs": 12, "batch_size": 32, "learning_rate": 0.01}
CUT = {"band": None, "window": 0.2, "stride": 0.1}


def session(seed, gains=((4, 8), (8, 4)), trials=4, **details):
    """Trials of 2 s of each class in turn, with 1 s of rest after each."""
    signal = np.random.default_rng(seed).normal(size=(1200 * trials, 2))
    stretches = [Stretch(600 * k, 600 * k + 400, "ab"[k % 2]) for k in range(2 * trials)]
    for start, stop, label in stretches:
        signal[start:stop] *= gains[label == "b"]
    return nerve.Recording.from_array(signal, 200, stretches=stretches, name=f"{seed}", **details)


def test_rest_is_a_class_but_not_where_the_file_is_unusable():
    windows = nerve.extract(session(0, invalid=[(400, 600)]), rest="rest", **CUT)
    assert np.unique(windows.labels, return_counts=True)[1].tolist() == [76, 76, 7 * 9]
    assert abs(windows.values[windows.labels == "rest"]).max() < 5


@pytest.mark.parametrize("by", ["trial", "recording", "subject"])
def test_folds_keep_their_groups_whole(by):
    windows = nerve.extract([session(k, subject=f"s{k % 3}") for k in range(6)], **CUT)
    fold, groups = folds(windows, by, 5), getattr(windows, f"{by}s")
    assert len(set(fold)) == {"trial": 5, "recording": 5, "subject": 3}[by]
    assert len(set(zip(fold, groups, strict=True))) == len(set(groups))


def test_cross_validation_does_not_reward_learning_trials_by_heart():
    windows = nerve.extract(session(0, ((1, 1), (1, 1)), trials=8), **CUT)
    windows.values *= np.random.default_rng(1).lognormal(size=(16, 1, 2))[windows.trials]
    report = nerve.cross_validate(windows, folds=2, baselines=["forest-time-domain"], **QUICK)
    assert [result.scores.support.sum() for result in report.results] == [len(windows)] * 2
    assert max(result.scores.accuracy for result in report.results) < 0.75


def test_a_named_test_set_is_scored_whole_and_never_trained_on():
    windows = nerve.extract(session(0), **CUT)
    train, test = nerve.split(nerve.hold_out(windows, [1, 3]))
    assert (set(train.trials), set(test.trials)) == ({2, 3, 6, 7}, {0, 1, 4, 5})
    with pytest.raises(ValueError, match="no trial 9"):
        nerve.hold_out(windows, [9])
    with pytest.raises(ValueError, match="both the training and the test"):
        nerve.evaluate(windows, test=test)
    with pytest.raises(ValueError, match=r"classes \['c'\]"):
        nerve.evaluate(train, test=replace(test, labels=np.full(len(test), "c")))


def test_temperature_scaling_finds_the_true_scale():
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 20, (20_000, 3))
    targets = (0.3 * counts + rng.gumbel(size=counts.shape)).argmax(axis=1)
    assert fit_logit_scale(counts, targets) == pytest.approx(0.3, rel=0.03)


def test_confidence_is_calibrated_on_a_hard_task():
    gains = (4, 4.6), (4.6, 4)
    train, test = (nerve.extract(session(k, gains, trials=24), **CUT) for k in (0, 1))
    decoder = nerve.fit_decoder(train, **QUICK)
    labels, confidences = decoder.decide(test.values, 0.8)
    accuracy, sure = decoder.score(test.values, test.labels), labels != nerve.NO_DECISION
    assert confidences.mean() == pytest.approx(accuracy, abs=0.05)
    assert sure.tolist() == (confidences >= 0.8).tolist()
    assert np.mean(labels[sure] == test.labels[sure]) > accuracy + 0.05


def test_a_vote_over_time_matches_a_worked_example():
    settings = nerve.Preprocessing(mode="fixed", window=0.1, stride=0.1)
    about = {"trials": 0, "times": np.arange(5) / 10, "preprocessing": settings}
    windows = nerve.Windows.from_arrays(np.ones((5, 1, 1)), "a", **about)
    curve = accuracy_against_time(windows, np.array(list("aabaa")))
    assert (curve.seconds.tolist(), curve.accuracy.tolist()) == ([0.1, 0.2, 0.4], [0.8, 0.8, 1])


def test_a_search_gives_every_model_as_many_tries():
    windows = nerve.extract(session(0), **CUT)
    found = nerve.search(windows, 2, baselines=["lda"], workers=1, hidden=(8,), epochs=2)
    assert [each.model for each in found.tries] == ["decoder", "decoder", "lda", "lda"]
    assert (found.tries[0].settings, "hidden" in found.tries[1].settings) == ({}, False)


def cuffs(**delays):
    events = np.arange(500, RATE - 500, 700)
    return [
        nerve.Recording.from_array(travelling(delay, events, RATE), RATE, subject=name, label=name)
        for name, delay in delays.items()
    ]


def test_each_subject_keeps_its_delay_and_a_stranger_gets_its_own():
    *known, stranger = cuffs(a=2, b=-3, c=4)
    decoder = nerve.fit_decoder(nerve.extract(known), hidden=(4,), epochs=1)
    assert decoder.preprocessing["delays"] == pytest.approx([2, -3], abs=0.3)
    for recording in (*known, stranger):
        times = nerve.decode(decoder, recording).times
        assert times.tolist() == nerve.extract(recording).times.tolist()
    assert nerve.StreamingDecoder(decoder, subject="b").extractor.settings.delay < 0
    with pytest.raises(ValueError, match="face both ways"):
        nerve.StreamingDecoder(decoder)


def test_the_artefact_limit_follows_the_recording_and_is_counted():
    signal = cuffs(a=2)[0].signal
    signal[15_000:15_400] += travelling(2, [200], 400, size=200)
    found = [nerve.extract(nerve.Recording.from_array(signal * k, RATE)) for k in (1, 64)]
    assert found[0].times.tolist() == found[1].times.tolist()
    assert (len(found[1]) >= 40, found[1].artefacts) == (True, 1)


def test_a_day_on_the_command_line(ranvier):
    def succeeds(line):
        status, out, errors = ranvier(f"nerve {line} --json")
        assert status == 0, errors
        return json.loads(out)

    nerve.write(session(0), "monday.h5")
    nerve.write(session(1), "tuesday.h5")
    nerve.write(session(2, ((11, 7), (30, 8))), "moved.h5")
    options = "--band none --window 0.2 --rest --hidden 16 --epochs 40 --batch-size 32 --out d.h5"
    trained = succeeds(f"train monday.h5 --test tuesday.h5 {options}")
    assert (trained["classes"], trained["front_end"]) == (["a", "b", "rest"], "amplitudes")
    assert list(trained["by_time"]) == [row["model"] for row in trained["results"]]
    assert succeeds("score d.h5 tuesday.h5")["accuracy"] == trained["accuracy"] > 0.95
    adapted = succeeds("adapt d.h5 moved.h5 --out a.h5")
    assert adapted["macro_f1"] > 0.9
    assert adapted["gain"] > 0.05
    succeeds("decode d.h5 moved.h5 --min-confidence 0.9 --out labels.csv")
    rows = list(csv.DictReader(Path("labels.csv").read_text().splitlines()))
    assert {(row["label"] == "no decision", float(row["confidence"]) < 0.9) for row in rows} == {
        (True, True),
        (False, False),
    }
