"""A study fitted as a whole, blind to its covariates: one circuit, then each person and recording."""
