"""Where a run's work is done and recorded. None of it changes a result."""

from pydantic import Field

from alzmodels.options import Options


class RuntimeSettings(Options):
    workers: int | None = Field(None, ge=0, le=256)
    """Local Dask workers; 0 runs serially. Unset means one per core, as far as memory allows."""
    scheduler: str | None = None
    """The address of an existing Dask scheduler, used instead of local workers."""
    worker_wait_seconds: float = Field(30, gt=0)
    """How long to wait while that scheduler has no worker. Raise it when jobs queue."""
    tracking_uri: str | None = None
    """A shared MLflow server. Unset means `MLFLOW_TRACKING_URI`, or else `mlflow.db` in the project."""
