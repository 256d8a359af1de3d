"""What a run stands on: the Dask cluster, MLflow tracking, datasets and hooks.

Libraries read their environment when first imported, so it is set here: every run and every worker
imports this package before any science.
"""

import os

# One thread per process. Work is spread by Dask, and threaded sums would make the last digits of a
# result depend on the machine.
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"), DO_NOT_TRACK="1", MLFLOW_DISABLE_TELEMETRY="true")

# Compiling MNE's kernels takes far longer than they save on a few dipoles.
os.environ.setdefault("MNE_USE_NUMBA", "false")

# MLflow's own limits would wait minutes for a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
os.environ.setdefault("DASK_LOGGING__DISTRIBUTED", "critical")  # a task's error is raised in the run itself
