import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss

import conversion
from conversion.dqn.learner import Learner
from conversion.dqn.replay import Batch, Replay, sparse
from conversion.dqn.run import Run
from conversion.dqn.training import checkpoint_path

TINY = conversion.Recipe(
    length=4000, hidden=24, warmup_steps=400, replay_size=1000, target_every=20
)


def random_states(rng, count):
    return (rng.integers(1, 7, (count, 6400)) * (rng.random((count, 6400)) < 0.005) / 4).astype("f")


@pytest.mark.parametrize("preset", ["default", "report"])
def test_sparse_updates_equal_dense_autograd(preset):
    rng = np.random.default_rng(0)
    recipe = conversion.Recipe.preset(preset, hidden=70, target_every=4, learning_rate=1e-3)
    learner = Learner(recipe, rng)
    online = [
        torch.tensor(layer.weights, requires_grad=True) for layer in (learner.hidden, learner.head)
    ]
    start, target = online[0].detach().clone(), [w.detach().clone() for w in online]
    means, squares = ([torch.zeros_like(w) for w in online] for _ in range(2))

    def values(states, weights):
        hidden = (torch.tensor(states) @ weights[0][:-1] + weights[0][-1]).relu()
        head = hidden @ weights[1][:-1] + weights[1][-1]
        return head[:, :4] - head[:, :4].mean(1, True) + head[:, 4:] if recipe.dueling else head

    for update in range(1, 11):
        now, later, actions = (
            random_states(rng, 16),
            random_states(rng, 16),
            rng.integers(4, size=16),
        )
        returns, discounts = (2 * rng.random(16)).astype("f"), rng.choice([0, 0.9], 16).astype("f")
        learner.update(Batch(sparse(now), actions, returns, sparse(later), discounts), 1e-3)

        old = values(now, target)
        wanted = torch.tensor(returns) + torch.tensor(discounts) * values(later, target).amax(1)
        wanted -= recipe.action_gap * (old.amax(1) - old[range(16), actions])
        loss = huber_loss(values(now, online)[range(16), actions], wanted, reduction="sum")
        with torch.no_grad():
            for k, gradient in enumerate(torch.autograd.grad(loss, online)):
                means[k].lerp_(gradient * recipe.centred, 1 - recipe.rms_decay)
                squares[k].lerp_(gradient**2, 1 - recipe.rms_decay)
                root = (squares[k] - means[k] ** 2 + recipe.rms_epsilon).sqrt()
                online[k] -= 1e-3 * (recipe.head_rate if k else 1) * gradient / root
        if update % 4 == 0:
            target = [w.detach().clone() for w in online]
    moved = (online[0] - start).abs().max().item()
    assert moved > 1e-3
    for ours, theirs in zip((learner.hidden, learner.head), online, strict=True):
        np.testing.assert_allclose(ours.weights, theirs.detach(), atol=moved * 1e-3)


def test_replay_returns_what_followed_in_the_same_game_after_wrapping():
    rng, replay = np.random.default_rng(1), Replay(capacity=50, slots=2)
    states = random_states(rng, 160).reshape(80, 2, -1)
    rewards, ends = rng.integers(2, size=(80, 2)), rng.random((80, 2)) < 0.2
    for step in range(80):
        replay.add(sparse(states[step]), 2 * step + np.arange(2), rewards[step], ends[step])
    batch = replay.sample(rng, 40, steps=3, discount=0.5)
    for k, (step, slot) in enumerate(divmod(int(action), 2) for action in batch.actions):
        assert step >= 55
        weight, total = 1.0, 0.0
        for later in range(step, step + 3):
            total += weight * rewards[later, slot]
            weight *= 0.5 * (not ends[later, slot])
        assert (batch.returns[k], batch.discounts[k]) == (total, weight)
        for found, when in ((batch.states, step), (batch.later_states, step + 3)):
            dense, lit = np.zeros(6400), slice(*found.starts[k : k + 2])
            dense[found.pixels[lit]] = found.values[lit]
            assert np.array_equal(dense, states[when, slot])


def test_ctrl_c_leaves_a_checkpoint_that_resumes_exactly(tmp_path, monkeypatch):
    unbroken = conversion.train(TINY, tmp_path / "unbroken.h5", progress=False)
    advance, out = Run.advance, tmp_path / "broken.h5"

    def interrupted(run):
        if run.steps == 2496:
            signal.raise_signal(signal.SIGINT)
        advance(run)

    monkeypatch.setattr(Run, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        conversion.train(TINY, out, progress=False)
    assert conversion.load_agent(checkpoint_path(out))(torch.zeros(1, 80, 80)).shape == (1, 4)
    with pytest.raises(ValueError, match=r"discount 0\.99, not 0\.5"):
        conversion.train(replace(TINY, discount=0.5), out)
    resumed = conversion.train(TINY, out, progress=False)

    assert len(unbroken.data["training/scores"]) > 5
    for name, values in unbroken.data.items():
        assert np.array_equal(resumed.data[name], values), name
    assert not checkpoint_path(out).exists()
    with pytest.raises(FileExistsError):
        conversion.train(TINY, out)

    resumed.data["hidden/weight"][3, 3] = np.nan
    resumed.save(out, overwrite=True)
    with pytest.raises(ValueError, match="hidden/weight holds NaN"):
        conversion.load_agent(out)
    out.write_bytes(out.read_bytes()[:5000])
    with pytest.raises(ValueError, match="damaged"):
        conversion.load_agent(out)


@pytest.mark.parametrize(
    "change", [{"state": "rgb"}, {"discount": 1.5}, {"batch_size": 0}, {"hidden": 2.5}]
)
def test_bad_recipes_are_named(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        conversion.Recipe(**change)
