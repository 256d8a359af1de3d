"""From scans to the rows that are modelled: who is in, their covariates, and harmonisation."""
