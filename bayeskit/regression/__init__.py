"""Linear and generalised linear regression, with the mean as an inner product."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
