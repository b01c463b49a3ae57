"""Volumes and their geometry, intensities, label schemes, and the readers and writers of image files."""

import lazy_loader

# `__init__.pyi` declares the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
