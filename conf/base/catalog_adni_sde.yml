adni_sde.cohort_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:adni_sde.data}
  metadata: {kedro-viz: {layer: raw}}

adni_sde.demographics_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:adni_sde.demographics}
  metadata: {kedro-viz: {layer: raw}}

adni_sde.saved_fit:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:adni_sde.model}
  metadata: {kedro-viz: {layer: raw}}

adni_sde.loaded_fit:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: intermediate}}

adni_sde.visits:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/02_intermediate/adni_sde/visits
  result_type: alzmodels.studies.adni_sde.inputs.Inputs
  metadata: {kedro-viz: {layer: intermediate}}

adni_sde.cohort:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/03_primary/adni_sde/cohort
  result_type: alzmodels.studies.adni_sde.inputs.Inputs
  metadata: {kedro-viz: {layer: primary}}

adni_sde.dynamics:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/adni_sde/dynamics
  result_type: alzmodels.studies.adni_sde.dynamics.Dynamics
  metadata: {kedro-viz: {layer: models}}

adni_sde.cohort_fit:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/adni_sde/cohort_fit
  result_type: alzmodels.amyloid_calcium.cohort_fit.CohortFit
  metadata: {kedro-viz: {layer: models}}

adni_sde.abc_posterior:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/adni_sde/abc_posterior
  result_type: alzmodels.amyloid_calcium.progression.abc_fit.CohortAbc
  metadata: {kedro-viz: {layer: models}}

adni_sde.paper_fit:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/adni_sde/paper_fit
  result_type: alzmodels.amyloid_calcium.paper.fit.PaperFit
  metadata: {kedro-viz: {layer: models}}

adni_sde.checks:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/checks
  result_type: alzmodels.amyloid_calcium.cohort_checks.CohortChecks
  metadata: {kedro-viz: {layer: model_output}}

adni_sde.timeline:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/timeline
  result_type: alzmodels.amyloid_calcium.progression.timeline.Timeline
  metadata: {kedro-viz: {layer: model_output}}

adni_sde.placement:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/placement
  result_type: alzmodels.amyloid_calcium.people.Placement
  metadata: {kedro-viz: {layer: model_output}}

adni_sde.forecast_scores:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/forecast_scores
  result_type: pandas.DataFrame
  metadata: {kedro-viz: {layer: model_output}}

adni_sde.treatments:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/treatments
  result_type: alzmodels.amyloid_calcium.treatment.WhatIf
  metadata: {kedro-viz: {layer: model_output}}

adni_sde.study:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/adni_sde/study
  result_type: alzmodels.studies.adni_sde.study.Study | alzmodels.studies.adni_sde.study.NewPeople
  metadata: {kedro-viz: {layer: model_output}}
