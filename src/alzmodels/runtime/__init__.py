"""What a run stands on: the Dask cluster, MLflow tracking, datasets and hooks."""
