"""Our converter beside BindsNET's and SpikingJelly's, on the same models and states."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from bindsnet.conversion import ann_to_snn
from sklearn.datasets import load_diabetes, load_digits
from torch import Tensor, nn

import conversion
import simulate
from conversion.models import model_choices
from experiments.bench import jelly
from experiments.bench.timing import Row, installed, seconds

_PEER_STEPS = (8, 32)
_OUR_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_PERCENTILES = (99.0, 99.9, 100.0)
_AGREEMENT_ALONE = 0.97  # to reach where there is no peer to match
_CALIBRATION = 2000  # the most states that the peers get: they hold all activations at once
Case = tuple[nn.Sequential, Tensor, Tensor]
"""A model, states to calibrate on, and other states to test on."""
Peer = Callable[[nn.Sequential, Tensor, Tensor, float], list[np.ndarray]]


def rows(seed: int) -> Iterator[Row]:
    dqn, start = conversion.load_agent(), time.perf_counter()
    policy = conversion.convert(dqn, seed=seed)
    yield Row(
        "Converting the DQN, with play for its states", time.perf_counter() - start, "limit", 30, 1
    )
    states = torch.from_numpy(conversion.visited_states(dqn, seed=seed))
    unseen = torch.from_numpy(conversion.visited_states(policy, 6000, seed=seed ^ 1)[::3])
    cases = {
        "Breakout": (nn.Sequential(*list(dqn)[1:]), states, unseen),
        "Digits CNN": digits_cnn(seed),
    }
    if installed("stable_baselines3"):
        cases["CartPole"] = cartpole_dqn(seed)
    peers: dict[str, Peer] = {"BindsNET": _bindsnet}
    if installed("spikingjelly"):
        peers["SpikingJelly"] = _spikingjelly
        peers |= {f"SpikingJelly, {x}": partial(_spikingjelly, recipe=x) for x in jelly.RECIPES}

    for name, (model, calibration, test) in cases.items():
        choices, ours = model_choices(model, test), {}
        some = calibration[:: -(-len(calibration) // _CALIBRATION)]
        for peer, convert in peers.items():
            tried = [convert(model, some, test, percentile) for percentile in _PERCENTILES]
            best = (np.array(tried) == choices).mean(axis=2).max(axis=0)
            for steps, agreement in zip(_PEER_STEPS, best, strict=True):
                for needed in _OUR_STEPS:
                    if needed not in ours:
                        converted = conversion.convert(model, calibration, steps=needed, seed=seed)
                        ours[needed] = np.mean(converted.act(test) == choices)
                    if ours[needed] >= agreement:
                        break
                work = f"{name}, steps to agree on {agreement:.1%} (ours {ours[needed]:.1%})"
                yield Row(
                    work, needed if ours[needed] >= agreement else np.inf, peer, steps, 2, "steps"
                )
    yield _regressor(seed)
    yield from running("Digits CNN", *cases["Digits CNN"])
    yield from running("Nature DQN", *nature_dqn(dqn, states, unseen, seed))


def _regressor(seed: int) -> Row:
    """A network of two hidden layers, trained on scikit-learn's diabetes data."""
    torch.manual_seed(seed)
    x, y = (torch.tensor(values).float() for values in load_diabetes(return_X_y=True))
    x, y = x / x.std(dim=0), y[:, None] / 100
    model = nn.Sequential(nn.Linear(10, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
    _train(model.append(nn.Linear(64, 1)), x[:300], y[:300], nn.functional.mse_loss, 40)
    policy = conversion.convert(model, x[:300], steps=16, seed=seed)
    error = conversion.conversion_report(model, policy, x[300:]).error or 0.0
    return Row("A regressor's error at 16 steps", 100 * error, "limit", 1, 1, "% of its spread")


@torch.no_grad()
def running(name: str, model: nn.Sequential, calibration: Tensor, test: Tensor) -> Iterator[Row]:
    """Time for a state, at the fewest steps with which we agree as often as the peer does."""
    choices, peer, peer_steps = model(test).argmax(dim=1), None, max(_PEER_STEPS)
    agreement = _AGREEMENT_ALONE
    if installed("spikingjelly"):
        peers = [jelly.convert(model, calibration[:500], recipe) for recipe in jelly.RECIPES]
        found = [jelly.best_choices(jelly.run(x, test, peer_steps), choices) for x in peers]
        shares = [float((x == choices).float().mean()) for x in found]
        agreement, peer = max(shares), peers[int(np.argmax(shares))]
    for steps in _OUR_STEPS[1:]:
        policy = conversion.convert(model, calibration, steps=steps, fine_tune=False)
        if np.mean(policy.act(test) == choices.numpy()) >= agreement - 1e-6:
            break
    for size in (1, 64):
        batch, work = test[:size], f"{name}, {agreement:.1%} in {steps} steps, batches of {size}"
        ours = seconds(partial(policy.act, batch)) / size
        theirs = seconds(partial(jelly.run, peer, batch, peer_steps)) / size if peer else None
        yield Row(work, ours, f"SpikingJelly, {peer_steps} steps", theirs, 5)
        yield Row(work, ours, "the ANN", seconds(partial(model, batch)) / size, 0.5)


def nature_dqn(teacher: nn.Module, states: Tensor, unseen: Tensor, seed: int) -> Case:
    """Mnih et al.'s layers, trained briefly on a shipped agent's preferences."""
    torch.manual_seed(seed)
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()),
        *(nn.Conv2d(64, 64, 3), nn.ReLU(), nn.Flatten(), nn.Linear(2304, 512), nn.ReLU()),
        nn.Linear(512, 4),
    )
    images, some = states[::4].view(-1, 1, 80, 80), unseen[::4].view(-1, 1, 80, 80)
    leads = teacher(images) - teacher(images).mean(dim=1, keepdim=True)
    _train(model, images, (leads - leads.mean(dim=0)) / leads.std(), nn.functional.mse_loss, 2)
    return model, images[::5].contiguous(), some.contiguous()


def _train(
    model: nn.Module, x: Tensor, y: Tensor, loss: Callable[..., Tensor], epochs: int
) -> None:
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for batch in (part for _ in range(epochs) for part in torch.randperm(len(x)).split(60)):
        optimiser.zero_grad()
        loss(model(x[batch]), y[batch]).backward()
        optimiser.step()
    model.eval()


def digits_cnn(seed: int, epochs: int = 20) -> Case:
    """A small CNN trained on 1,200 of scikit-learn's digits."""
    torch.manual_seed(seed)
    pixels, labels = map(torch.tensor, load_digits(return_X_y=True))
    order = torch.randperm(len(labels))
    images, labels = pixels[order].float().view(-1, 1, 8, 8) / 16, labels[order]
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 2, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(512, 64), nn.ReLU(), nn.Linear(64, 10)),
    )
    _train(model, images[:1200], labels[:1200], nn.functional.cross_entropy, epochs)
    return model, images[:1200], images[1200:]


def cartpole_dqn(seed: int) -> Case:
    """Stable-Baselines3's DQN, and the states of episodes that it plays afterwards."""
    from stable_baselines3 import DQN

    options: dict[str, Any] = {
        "train_freq": 256,
        "gradient_steps": 128,
        "target_update_interval": 10,
    }
    agent = DQN(
        "MlpPolicy", "CartPole-v1", 2.3e-3, batch_size=64, seed=seed, device="cpu", **options
    )
    model, states = agent.learn(20_000).q_net.q_net, []
    with gymnasium.make("CartPole-v1") as pole, torch.no_grad():
        state = pole.reset(seed=seed)[0]
        for _ in range(6000):
            states.append(torch.from_numpy(state))
            state, _, fell, lasted, _ = pole.step(int(model(states[-1]).argmax()))
            state = pole.reset()[0] if fell or lasted else state
    return model, torch.stack(states[:4000]), torch.stack(states[4000:])


def _bindsnet(
    model: nn.Sequential, calibration: Tensor, test: Tensor, percentile: float
) -> list[np.ndarray]:
    """At its best: `one_step` timing and summed input as the readout. Our engine runs it."""
    parts = nn.Sequential(*(part for part in model if not isinstance(part, nn.Flatten)))
    network = simulate.accelerate(ann_to_snn(parts, test.shape[1:], calibration, percentile))
    network.train(False).requires_grad_(False)
    output, choices = list(network.layers.values())[-1], []
    for steps in np.diff([0, *_PEER_STEPS]).tolist():
        network.run({"Input": test.expand(steps, *test.shape)}, steps, one_step=True)
        choices.append(output.summed.argmax(dim=1).numpy())
    return choices


@torch.no_grad()
def _spikingjelly(
    model: nn.Sequential, calibration: Tensor, test: Tensor, percentile: float, recipe: str = ""
) -> list[np.ndarray]:
    """At its best: the readout starts at the step that suits the test states most."""
    # The first layer's input is constant, so its product is taken once, to save time.
    calibration, test, model = model[0](calibration), model[0](test), model[1:]
    network = jelly.convert(model, calibration, recipe, percentile)
    outputs, wanted = jelly.run(network, test, max(_PEER_STEPS)), model(test).argmax(dim=1)
    return [jelly.best_choices(outputs[:steps], wanted).numpy() for steps in _PEER_STEPS]
