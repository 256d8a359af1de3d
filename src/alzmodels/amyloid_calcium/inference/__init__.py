"""Priors, modes and samplers, for any of the models."""
