"""The amyloid-calcium feedback model: equations, simulation, cohort tables and inference."""

import logging
import warnings

# PyMC imports ArviZ, which announces its next major version once a day.
warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
# PyTensor warns where there is no C++ compiler, which nothing here needs.
logging.getLogger("pytensor.configdefaults").setLevel(logging.ERROR)
