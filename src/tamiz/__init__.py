"""Feature selection: any search with any criterion, fast and honest."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, because importing
# scikit-learn takes seconds and `tamiz --help` must not wait for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = "0.3.0"
