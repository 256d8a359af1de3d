"""Three published Alzheimer's disease analyses, ready for your own data."""

__version__ = "0.2.0"
