"""Brunel's network for one second: `python examples/brunel.py [--stdp]`."""

import argparse

import simulate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--neurons", type=int, default=12_500)
parser.add_argument("--inputs", type=int, default=1250, help="synapses onto each neuron")
parser.add_argument("--stdp", action="store_true", help="let the excitatory synapses learn")
options = parser.parse_args()

network = simulate.accelerate(simulate.brunel(options.neurons, options.inputs, stdp=options.stdp))
network.run({}, time=1000)

weights = network.connections["E", "E"].w.values()
print(network.monitors["E"])
print(f"Weights within E: {weights.mean():.4f} +- {weights.std():.4f} mV")
network.monitors["E"].plot().show()
