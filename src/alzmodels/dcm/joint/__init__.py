"""A study fitted as a whole, blind to its covariates: one circuit first, then each person, then each recording."""
