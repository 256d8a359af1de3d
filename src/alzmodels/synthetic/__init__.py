"""Simulated cohorts and recordings with planted truth."""
