"""The contracts of the seven kinds of plugin, and the values that cross them.

A plugin is a pydantic model whose fields are its options, registered under the entry-point group
`zoo.<kind>`. Import torch inside its methods, so that listings stay quick. Tensors are laid out as
(batch, channel, X, Y, Z), with X, Y and Z running nearest to right, anterior and superior.
"""

import lazy_loader

# `__init__.pyi` declares the public names. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
