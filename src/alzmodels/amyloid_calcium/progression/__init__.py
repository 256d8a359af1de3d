"""The cohort model: where each person is on a shared course."""
