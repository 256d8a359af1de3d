"""The Kedro pipelines: wiring, and nodes of a few lines."""
