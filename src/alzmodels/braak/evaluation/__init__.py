"""Cross-validation, and the scores and intervals that judge it."""
