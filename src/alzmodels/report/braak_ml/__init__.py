"""The figures and pages of ``braak_ml``."""
