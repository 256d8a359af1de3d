"""Does regional amyloid predict cognition, and which regions matter?"""

from alzmodels.pipelines.braak_ml.pipeline import create_pipeline

__all__ = ["create_pipeline"]
