"""How do amyloid and calcium drive each other, and where is each person? Start with `run_study`."""

from alzmodels.exports import from_stub

__getattr__, __dir__, __all__ = from_stub(__file__)
