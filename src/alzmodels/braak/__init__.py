"""Regional amyloid and cognition: regions, harmonisation, models, evaluation and explanation."""
