import numpy as np
import pytest
import torch
from bindsnet.network import Network
from bindsnet.network.monitors import Monitor
from bindsnet.network.nodes import Input, LIFNodes
from bindsnet.network.topology import Connection

import simulate


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = Network(dt=0.5, learning=False)
    network.add_layer(source := Input(20), "in")
    network.add_layer(target := LIFNodes(9), "<b>$out$")
    weights = torch.randint(8, (20, 9)).float()
    network.add_connection(Connection(source, target, w=weights), "in", "<b>$out$")
    network.add_monitor(Monitor(target, ["s", "v"]), "watch")
    return network


SPIKES = np.random.default_rng(0).random((60, 2, 20)) < 0.2


def test_stepping_gives_stock_runs_activity_and_leaves_the_monitors(network):
    stock = network.clone()
    stock.run({"in": torch.tensor(SPIKES)}, 30)
    first, *rest = (
        simulate.record(network, {"in": part}, len(part) / 2)
        for part in np.split(SPIKES, [1, 3, 10, 35])
    )
    whole = sum(rest, first)
    assert list(network.monitors) == ["watch"]
    for variable, found in (("s", whole.spikes), ("v", whole.voltages)):
        expected = stock.monitors["watch"].get(variable)
        assert np.array_equal(found["<b>$out$"], expected)
        assert torch.equal(network.monitors["watch"].get(variable), expected)
    assert whole.spikes["<b>$out$"].sum() > 20


def test_pictures_hold_what_the_monitors_do_and_do_not_empty_them(network):
    with pytest.raises(ValueError, match="nothing is recorded"):
        simulate.raster(network)
    network.run({"in": torch.tensor(SPIKES)}, 30)
    marks = simulate.raster(network, sample=1).axes[0].lines[0].get_xydata()
    trace = simulate.voltages(network, neurons=[4]).axes[0].lines[0].get_ydata()
    steps, neurons = np.nonzero(network.monitors["watch"].get("s")[:, 1].numpy())
    assert marks.tolist() == np.column_stack([(steps + 1) * 0.5, neurons]).tolist()
    assert np.array_equal(trace, network.monitors["watch"].get("v")[:, 0, 4])


def test_names_stay_text(network):
    activity = simulate.record(network, {"in": SPIKES}, 30)
    for shown in (simulate.accelerate(network), activity):
        assert "<b>$out$" in repr(shown)
        assert "&lt;b&gt;$out$" in shown._repr_html_()
        assert "<b>" not in shown._repr_html_()
    assert activity.plot()._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="choose from"):
        simulate.raster(activity, "other")
    with pytest.raises(ValueError, match="layers among"):
        simulate.record(network, {"other": SPIKES}, 30)
    assert activity + simulate.record(network, {}, 0) is activity
