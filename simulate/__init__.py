"""Neuron models, the compiled engine and HDF5 archives."""

import lazy_loader

from simulate.warning_filters import keep_filters

keep_filters()

# Names load on first use, from __init__.pyi, because importing BindsNET takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
