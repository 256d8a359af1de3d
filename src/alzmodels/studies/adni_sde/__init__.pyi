from alzmodels.amyloid_calcium.cohort_fit import fit_cohort as fit_cohort
from alzmodels.amyloid_calcium.people import describe_people as describe_people
from alzmodels.amyloid_calcium.tables.reading import read_cohort as read_cohort
from alzmodels.studies.adni_sde.settings import AdniSdeSettings as AdniSdeSettings
from alzmodels.studies.adni_sde.study import run_study as run_study
