"""What a subset of columns is worth: filters, wrappers and embedded criteria."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
