"""Breakout, its DQN, and conversion of torch and ONNX models to spiking ones."""

import lazy_loader

import simulate  # noqa: F401  (it keeps BindsNET from silencing warnings)

# Names load on first use, from __init__.pyi, because importing BindsNET takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
