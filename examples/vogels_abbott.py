"""Vogels and Abbott's network for one second: `python examples/vogels_abbott.py [--stdp]`."""

import argparse

import simulate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--neurons", type=int, default=4000)
parser.add_argument("--stdp", action="store_true", help="let the excitatory synapses learn")
options = parser.parse_args()

network = simulate.accelerate(simulate.vogels_abbott(options.neurons, stdp=options.stdp))
network.run({}, time=1000)

weights = network.connections["E", "E"].w.values()
print(network.monitors["E"])
print(f"Weights within E: {weights.mean():.3f} +- {weights.std():.3f} of the leak conductance")
network.monitors["E"].plot().show()
