"""The amyloid-calcium feedback model: equations, simulation, cohort tables and inference."""
