"""Whole analyses that join the science packages, without Kedro."""
