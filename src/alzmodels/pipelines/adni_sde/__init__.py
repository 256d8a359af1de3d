"""How do amyloid and calcium drive each other, and where is each person on that course?"""

from alzmodels.pipelines.adni_sde.pipeline import create_pipeline

__all__ = ["create_pipeline"]
