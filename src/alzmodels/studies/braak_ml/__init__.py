"""Does regional amyloid predict cognition, and which regions matter? Start with `run_study`."""

from alzmodels.exports import from_stub

__getattr__, __dir__, __all__ = from_stub(__file__)
