"""Results as figures, tables and HTML pages."""

from alzmodels.exports import from_stub

__getattr__, __dir__, __all__ = from_stub(__file__)
