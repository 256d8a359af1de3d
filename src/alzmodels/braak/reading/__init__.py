"""From the tables that cohorts publish to one row per scan."""
