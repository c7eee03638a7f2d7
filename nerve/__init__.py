"""Nerve-cuff recordings, from raw files to a spiking decoder in integer hardware."""

import lazy_loader

import simulate  # noqa: F401  (it keeps BindsNET from silencing warnings)

# Names load on first use, from __init__.pyi, because importing BindsNET takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
