"""Rivals for tests in which networks must be compared, but need not be the slow six-source one."""

SMALL_NETWORKS = {"parietal": "parietal", "one_source": {"sources": {"a1": [46, -14, 8]}, "inputs": ["a1"]}}
