"""Which regions matter."""
