"""Timings beside peers, and the long calibration studies."""

import os

# Every figure is for one thread, and the libraries read these when first imported.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
    os.environ[_variable] = "1"
