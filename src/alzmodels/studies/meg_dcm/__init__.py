"""Does a drug, or the disease, change NMDA-receptor blockade? Start with `analyse_study`."""

from alzmodels.exports import from_stub

__getattr__, __dir__, __all__ = from_stub(__file__)
