"""Recordings to averages, sensor statistics and lead fields. MNE lives here."""
