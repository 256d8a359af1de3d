"""What a shareable page, table or figure may say about people."""

SMALLEST_GROUP = 5
"""The fewest people whom a shareable statistic may describe. In a smaller group, nobody can hide."""
