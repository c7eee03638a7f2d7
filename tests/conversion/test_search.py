import logging
import os
import signal
import threading
import time

import numpy as np
import pytest
import torch
from distributed import LocalCluster
from torch import nn

import conversion
from conversion.models import Model
from conversion.search import tuning
from conversion.search.occlusion import Occlusion
from conversion.search.swarm import Swarm
from simulate import archive
from simulate.workers import Workers


def small_job(**options):
    torch.manual_seed(0)
    model, states = (
        nn.Sequential(nn.Linear(8, 60), nn.ReLU(), nn.Linear(60, 3)),
        torch.randn(400, 8),
    )
    job = {"objective": "agreement", "method": "report", "particles": 5, "iterations": 6}
    return conversion.tune(model, states.numpy(), **job | {"scales": (0.3, 0.3)} | options)


@pytest.fixture(scope="module")
def tuned():
    return small_job()


def test_the_swarm_finds_a_peak_and_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    root = logging.getLogger()
    np.random.seed(1)  # noqa: NPY002
    np.random.normal()  # noqa: NPY002
    before = list(root.handlers), root.level, str(np.random.get_state()), dict(os.environ)  # noqa: NPY002
    swarm = Swarm(np.random.default_rng(0).uniform(0, 100, (12, 2)), seed=0)
    for _ in range(40):
        swarm.tell(-np.square(swarm.positions - [30, 4]).sum(axis=1))
    assert np.median(swarm.positions, axis=0) == pytest.approx([30, 4], abs=0.5)
    assert before == (root.handlers, root.level, str(np.random.get_state()), os.environ)  # noqa: NPY002
    assert not list(tmp_path.iterdir())


def test_the_winner_beats_the_start_on_fresh_states(tuned):
    assert tuned.confirmed_interval[0] > tuned.untuned
    assert tuned.value == tuned.values.max()
    assert small_job(neuron="exponential-escape", tune_beta=True, iterations=1).positions.shape == (
        1,
        5,
        3,
    )


def test_a_killed_search_resumes_to_the_same_result(tuned, tmp_path, monkeypatch):
    evaluate, calls, out = tuning._evaluate, [], tmp_path / "search.h5"

    def dying(*arguments):
        calls.append(1)
        if len(calls) == 13:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(tuning, "_evaluate", dying)
    with pytest.raises(KeyboardInterrupt):
        small_job(out=out)
    assert len(archive.load(out).data["evaluations/value"]) == 12
    with pytest.raises(FileExistsError, match="particles"):
        small_job(out=out, particles=4)
    resumed = small_job(out=out, overwrite=True)
    assert len(calls) == 5 * 6 + 2 + 1
    assert np.array_equal(resumed.positions, tuned.positions)
    assert resumed.confirmed == tuned.confirmed


def test_racing_stops_a_hopeless_point(dqn, states):
    options = conversion.Options.of("report", steps=5)
    job = tuning._prepare(dqn, Model(dqn), [torch.tensor(states)], options, "reward", 40, False)
    row = tuning._evaluate(job, np.array([1e-3, 1e-3]), False, np.full(40, 20.0))
    assert np.isfinite(row["scores"]).sum() == 10
    assert row["value"] == pytest.approx(np.nanmean(row["scores"]))


def test_a_cluster_gives_the_same_result_with_a_worker_killed(tuned, tmp_path):
    out = tmp_path / "search.h5"
    options = {
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": logging.CRITICAL,
    }
    with LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster:

        def kill_one_midway():
            while not out.exists():
                time.sleep(0.005)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)

        (killer := threading.Thread(target=kill_one_midway, daemon=True)).start()
        results = [small_job(cluster=cluster.scheduler_address, out=out)]
        assert not killer.is_alive()
        cluster.scale(1)
        results.append(small_job(cluster=cluster.scheduler_address))
    for result in results:
        assert np.array_equal(result.values, tuned.values)


def test_local_processes_get_what_is_shared():
    with Workers(10, workers=2, tasks=4) as pool:
        results = dict(
            pool.map(lambda shared, x: (shared + x, os.getpid()), [(k,) for k in range(4)])
        )
    assert [results[k][0] for k in range(4)] == [10, 11, 12, 13]
    assert os.getpid() not in {pid for _, pid in results.values()}


def test_occlusion_treats_players_alike_and_resumes(dqn, tmp_path, monkeypatch):
    job = {"positions": [1], "clear_games": 3, "out": tmp_path / "bars.h5"}
    result = conversion.occlude({"a": dqn, "b": dqn}, 2, **job)
    assert np.array_equal(result.scores["a"], result.scores["b"])
    assert result.scores["a"].mean() < result.clear["a"].mean()
    assert result.clear["a"].tolist() == conversion.play(dqn, 4).scores.tolist()
    monkeypatch.setattr("conversion.search.occlusion.play_games", None)
    assert repr(conversion.occlude({"a": dqn, "b": dqn}, 2, **job)) == repr(result)


def test_robustness_is_the_share_of_a_players_own_score():
    noise = np.random.default_rng(0).normal(size=(4, 30))
    scores = {"ann": 20 + noise[:1], "snn": 18 + noise[1:2]}
    clear, cut = {"ann": 40 + noise[2], "snn": 18 + noise[3]}, {"ann": 0, "snn": 0}
    assert "snn is more robust than ann" in repr(Occlusion(np.array([0]), scores, clear, cut))
