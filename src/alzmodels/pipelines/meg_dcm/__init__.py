"""Does a drug, or the disease, change NMDA-receptor blockade?"""

from alzmodels.pipelines.meg_dcm.pipeline import create_pipeline

__all__ = ["create_pipeline"]
