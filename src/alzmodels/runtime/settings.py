"""Where a run's work is done and recorded. None of it changes a result."""

from pydantic import Field

from alzmodels.options import Options, UserPath


class TlsSettings(Options):
    ca_file: UserPath
    """The certificate of the authority that signed the cluster's own, as a PEM file."""
    cert: UserPath
    """Your certificate for the cluster, as a PEM file."""
    key: UserPath | None = None
    """That certificate's private key. Unset means that `cert` holds it."""


class RuntimeSettings(Options):
    workers: int | None = Field(None, ge=0, le=256)
    """Local Dask workers; 0 runs serially. Unset means one per core, as far as memory allows."""
    scheduler: str | None = None
    """The address of an existing Dask scheduler, used instead of local workers."""
    tls: TlsSettings | None = None
    """Credentials for that scheduler. Unset leaves them to Dask's own configuration."""
    worker_wait_seconds: float = Field(30, gt=0)
    """How long to wait while that scheduler has no worker. Raise it when jobs queue."""
    tracking_uri: str | None = None
    """A shared MLflow server. Unset means `MLFLOW_TRACKING_URI`, or else `mlflow.db` in the project."""
