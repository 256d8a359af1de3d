from alzmodels.braak.final_model import FinalModel as FinalModel
from alzmodels.braak.options import CohortOptions as CohortOptions
from alzmodels.studies.braak_ml.settings import BraakMlSettings as BraakMlSettings
from alzmodels.studies.braak_ml.study import predict_new_people as predict_new_people
from alzmodels.studies.braak_ml.study import run_study as run_study
