"""The amyloid-calcium study, from settings to results."""
