"""A network at a glance."""

from bindsnet.network import Network

from simulate.display import Card, Table, count, shape

_MOST_ROWS = 12


def describe(network: Network) -> Card:
    """Its layers and connections, as text or HTML. An accelerated network shows itself so."""
    if not isinstance(network, Network):
        raise TypeError(
            f"give a bindsnet Network, such as a policy's .network, not {type(network)}"
        )
    neurons = sum(layer.n for layer in network.layers.values())
    learning = ", learning" * bool(network.learning)
    layers = [(name, type(x).__name__, shape(x.shape)) for name, x in network.layers.items()]
    links = [
        (source, target, type(link).__name__, shape(getattr(_weights(link), "shape", ())))
        for (source, target), link in network.connections.items()
    ]
    monitors = ", ".join(map(str, network.monitors))
    return Card(
        f"Network of {count(neurons, 'neuron')}, in steps of {float(network.dt):g} ms{learning}",
        Table(("Layer", "Kind", "Shape"), layers, _MOST_ROWS),
        *[Table(("From", "To", "Kind", "Weights"), links, _MOST_ROWS)] * bool(links),
        *[f"Monitors: {monitors}"] * bool(monitors),
    )


def _weights(link: object) -> object:
    features = [feature.value for feature in getattr(link, "pipeline", ())]
    return getattr(link, "w", features[0] if features else None)
