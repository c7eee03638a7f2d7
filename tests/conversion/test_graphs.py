"""Models that are not chains of ReLU layers, in each form that `convert` takes."""

import nir
import numpy as np
import pytest
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from torch import nn
from torch.nn import functional
from torch.nn.utils import prune
from torch.utils.data import DataLoader, TensorDataset

import conversion
import simulate
from tests.conversion import zoo
from tests.conversion.zoo import Formula, mlp


def given(inputs):
    return inputs[0] if len(inputs) == 1 else inputs


def assert_near(found, expected, share=0.02):
    found = tuple(found.values()) if isinstance(found, dict) else found
    pairs = zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]
    for ours, theirs in pairs:
        assert ours.shape == theirs.shape
        theirs = theirs.detach().numpy()
        assert np.sqrt(np.mean((ours - theirs) ** 2)) < share * theirs.std(axis=0).mean()


def stock_spikes(policy, inputs):
    network = policy.network.clone()
    for name, layer in network.layers.items():
        network.add_monitor(Monitor(layer, ["s"]), name)
    held = {
        port.layer: x.view(-1, *network.layers[port.layer].shape).repeat(
            policy.steps, *[1] * x.ndim
        )
        for port, x in zip(policy.inputs, inputs, strict=True)
    }
    held = {k: x.view(policy.steps, -1, *network.layers[k].shape) for k, x in held.items()}
    Network.run(network, held, policy.steps, one_step=True)
    voltages = [network.layers[port.layer].v.flatten(1) for port in policy.outputs]
    return torch.cat(voltages, 1).numpy(), {k: x.get("s") for k, x in network.monitors.items()}


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_model_gives_its_own_outputs_through_spikes_alone(name, tmp_path):
    model, inputs = zoo.make(name)
    policy = conversion.convert(model, given(inputs), steps=24)
    assert_near(policy.predict(given(inputs)), model(*inputs))

    some = [x[:5] for x in inputs]
    voltages, spikes = stock_spikes(policy, some)
    np.testing.assert_allclose(policy.decide(given(some)).values, voltages, rtol=0.01, atol=0.02)
    hidden = [values for layer, values in spikes.items() if layer.startswith("hidden")]
    assert set(torch.cat([x.unique() for x in hidden]).tolist()) == {-1, 0, 1}
    report = conversion.conversion_report(model, policy, given(some))
    assert report.spikes == pytest.approx(sum(int(x.abs().sum()) for x in hidden) / 5, rel=0.02)
    assert max(layer.error for layer in report.layers.values()) < 0.02

    policy.save(tmp_path / "policy.h5")
    loaded = conversion.Policy.load(tmp_path / "policy.h5")
    np.testing.assert_equal(loaded.predict(given(some)), policy.predict(given(some)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "dynamo"),
    [*((name, False) for name in zoo.MODELS if name != "branches"), ("residual", True)],
)
def test_an_onnx_file_converts(name, dynamo, tmp_path):
    exporter = {"dynamo": dynamo, "opset_version": 20}
    model, inputs = zoo.make(name)
    torch.onnx.export(model, tuple(x[:2] for x in inputs), tmp_path / "model.onnx", **exporter)
    policy = conversion.convert(tmp_path / "model.onnx", given(inputs), steps=24)
    assert_near(policy.predict(given(inputs)), model(*inputs))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["residual", "two in, two out"])
def test_an_exported_program_converts_from_a_loader_with_labels(name):
    model, inputs = zoo.make(name)
    program = torch.export.export(model, tuple(x[:3] for x in inputs))
    loader = DataLoader(TensorDataset(*inputs, torch.zeros(60)), batch_size=25)
    policy = conversion.convert(program, loader, steps=24)
    assert_near(policy.predict(loader), model(*inputs))
    assert conversion.conversion_report(program, policy, loader).states == 60


def test_dictionaries_go_in_and_come_out():
    torch.manual_seed(0)
    model = Formula(lambda x, net: {"q": net(torch.cat([x["b"], x["a"]], 1))}, mlp(5, 16, 3))
    states = {"a": torch.randn(50, 2), "b": torch.randn(50, 3)}
    assert_near(conversion.convert(model, states).predict(states)["q"], model(states)["q"])


def test_a_mean_over_the_batch_is_read_for_one_state_at_a_time():
    torch.manual_seed(0)
    model, states = (
        Formula(lambda x, net: net(x) - net(x).mean(), mlp(5, 16, 3)),
        torch.randn(50, 5),
    )
    policy = conversion.convert(model, states)
    assert_near(policy.predict(states), torch.cat([model(x[None]) for x in states]))
    assert conversion.conversion_report(model, policy, states).error < 0.01


def test_all_that_spikes_cannot_do_is_named_at_once():
    def awkward(x, net, norm):
        x = norm(net(x)).softmax(dim=1)
        return (x * x.exp()).cumsum(1)

    with pytest.raises(ValueError, match=r"'layer_norm', 'softmax' before.*'exp', 'mul'.*'cumsum'"):
        conversion.convert(Formula(awkward, mlp(4, 4, 4), nn.LayerNorm(4)), torch.rand(9, 4))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, net: net(x / 255 if x.max() > 1 else x), "no `if`"),
        (lambda x, net: net(x) + torch.randn(3), "noise"),
        (lambda x, net: net(functional.dropout(x, 0.5)), "noise"),
        (lambda x, net: net[0](x), "nothing in it would spike"),
    ],
)
def test_a_model_that_is_no_spiking_graph_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        conversion.convert(Formula(function, mlp(4, 8, 3)), torch.rand(9, 4))


def test_the_branch_for_the_given_type_is_converted_and_other_types_are_refused():
    torch.manual_seed(0)
    model = Formula(lambda x, net: net(x / 255 if x.dtype == torch.uint8 else x), mlp(6, 20, 4))
    pixels = torch.randint(256, (50, 6), dtype=torch.uint8)
    for states, other in ((pixels, pixels / 255), (pixels / 255, pixels)):
        policy = conversion.convert(model, states)
        assert_near(policy.predict(states), model(states))
        with pytest.raises(ValueError, match="was converted for"):
            policy.predict(other)
    assert_near(conversion.convert(model.parts[0], pixels).predict(pixels), model(pixels.float()))


def test_hooks_are_converted():
    torch.manual_seed(0)
    model, states = mlp(4, 12, 3), torch.randn(50, 4)
    model[1].register_forward_hook(lambda module, inputs, x: x * (torch.arange(12) % 3))
    assert_near(conversion.convert(model, states).predict(states), model(states))


@pytest.mark.parametrize("neuron", ["fading", "if"])
def test_fine_tuning_keeps_pruned_zeros_and_harms_no_output(neuron):
    torch.manual_seed(0)
    model, states = mlp(6, 24, 24, 3), torch.randn(900, 6)
    for layer in model[::2]:
        prune.l1_unstructured(layer, "weight", 0.5)
    plain, tuned = (
        conversion.convert(
            model, states[:500], steps=2, neuron=neuron, task="regression", fine_tune=x
        )
        for x in (False, True)
    )
    before, after = (conversion.conversion_report(model, x, states[500:]) for x in (plain, tuned))
    assert after.error < before.error
    assert (after.agreement, "Agreement" in repr(after)) == (None, False)
    for layer, connection in zip(model[::2], tuned.network.connections.values(), strict=True):
        assert not connection.w.T[layer.weight == 0].any()


def test_one_output_is_judged_by_its_error():
    torch.manual_seed(0)
    model, states = mlp(6, 32, 1), torch.randn(90, 6)
    dead = conversion.convert(model, states, scales=[1e-6])
    assert conversion.conversion_report(model, dead, states).error >= 1
    with pytest.raises(ValueError, match="use `predict`"):
        dead.act(states)
    found = conversion.tune(model, states, objective="agreement", particles=2, iterations=1)
    assert 0.99 < found.confirmed < 1


def test_the_report_counts_the_models_own_products_and_finds_the_faulty_layer():
    torch.manual_seed(0)
    convolution = nn.Conv2d(4, 4, 3, groups=4, dilation=2)
    model = nn.Sequential(convolution, nn.ReLU(), nn.Flatten(), mlp(16, 10, 10, 2))
    states = torch.rand(30, 4, 6, 6)
    policy = conversion.convert(model, states, scales=(1, 50, 1))
    report = conversion.conversion_report(model, policy, states)
    assert report.model_multiplications == 16 * 9 + 16 * 10 + 10 * 10 + 10 * 2
    fan_outs = zip(report.layers.values(), (10, 10, 2), strict=True)
    assert report.synaptic_operations == pytest.approx(sum(x.spikes * n for x, n in fan_outs))
    assert report.error_enters == "hidden2"


def test_steps_follow_the_depth_and_too_few_are_refused():
    states = torch.rand(9, 4)
    assert [conversion.convert(mlp(*[4] * n), states).steps for n in (3, 12)] == [8, 20]
    with pytest.raises(ValueError, match="cannot cross 10 layers in 3 steps"):
        conversion.convert(mlp(*[4] * 12), states, steps=3)


@pytest.mark.parametrize("neuron", ["fading", "if"])
@pytest.mark.parametrize("wrap", [lambda network: network, simulate.accelerate])
def test_the_network_decides_state_after_state_with_no_reset(neuron, wrap):
    model, (states,) = zoo.make("residual")
    policy = conversion.convert(model, states, neuron=neuron, steps=12)
    network = wrap(policy.network.clone())
    for state, expected in zip(states[:3], policy.decide(states[:3]).values, strict=True):
        network.run({"input": state.expand(12, 1, -1, -1, -1)}, 12, one_step=True)
        np.testing.assert_allclose(network.layers["output"].v[0], expected, atol=0.02)
    if neuron == "fading":
        with pytest.raises(ValueError, match="takes 12 steps"):
            network.run({"input": states[:13, None]}, 13)


@pytest.mark.parametrize(("bits", "error"), [(8, 0.05), (4, 0.4)])
def test_weights_fit_the_chosen_width(bits, error):
    model, (states,) = zoo.make("residual")
    policy = conversion.convert(model, states, bits=bits)
    assert conversion.conversion_report(model, policy, states).error < error
    for weights in (x.w for x in policy.network.connections.values() if hasattr(x, "w")):
        levels = weights.unique()
        whole = weights / (levels.diff().min() if len(levels) > 1 else levels)
        assert len(levels) < 2**bits
        if weights.numel() > 200:
            assert torch.equal(whole, whole.round())
            assert whole.abs().max() < 2 ** (bits - 1)


def test_the_reports_default_scales_wake_outputs_that_are_all_negative():
    torch.manual_seed(0)
    model, states = mlp(6, 30, 4), torch.rand(200, 6) * 2 - 1
    model[2].weight.data -= 1
    policy = conversion.convert(model, states, method="report")
    assert conversion.conversion_report(model, policy, states).random_decisions < 20
    with pytest.warns(UserWarning, match="no output spikes"):
        silent = conversion.convert(model, states, method="report", scales=(1e-3, 1e-3))
    assert "200 of 200 decisions" in repr(conversion.conversion_report(model, silent, states))


@pytest.mark.slow
def test_snntorch_runs_a_policy_made_for_nir(tmp_path):
    from snntorch.import_nir import import_from_nir

    torch.manual_seed(0)
    features = nn.Conv2d(1, 6, 3), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten()
    model, states = nn.Sequential(*features, mlp(54, 30, 4)), torch.randn(90, 1, 8, 8)
    policy = conversion.convert(model, states, neuron="nir", steps=100)
    simulate.to_nir(policy.network, tmp_path / "policy.nir", dt=1e-4)
    for state, expected in zip(states[:3], policy.decide(states[:3]).values, strict=True):
        theirs = import_from_nir(nir.read(tmp_path / "policy.nir"))  # its neurons keep their state
        counts, memory = theirs(state)
        for _ in range(99):
            spikes, memory = theirs(state, memory)
            counts = counts + spikes
        assert expected.any()
        np.testing.assert_allclose(counts.detach(), expected, atol=1)
    with pytest.raises(ValueError, match="NIR cannot express the model's max pooling"):
        conversion.convert(model.insert(2, nn.MaxPool2d(1)), states, neuron="nir")
