"""A plugin-based zoo of collaborative multi-agent segmentation pipelines."""

import lazy_loader

from zoo_core.base import defaults

__version__ = defaults.VERSION

# `__init__.pyi` declares the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
