"""Does regional amyloid predict cognition, and which regions matter? Start with `study.run_study`."""
