braak_ml.regional_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:braak_ml.data}
  metadata: {kedro-viz: {layer: raw}}

braak_ml.clinical_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:braak_ml.clinical}
  metadata: {kedro-viz: {layer: raw}}

braak_ml.diagnoses_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:braak_ml.diagnoses}
  metadata: {kedro-viz: {layer: raw}}

braak_ml.demographics_table:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:braak_ml.demographics}
  metadata: {kedro-viz: {layer: raw}}

braak_ml.saved_model:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:braak_ml.model}
  metadata: {kedro-viz: {layer: raw}}

braak_ml.tables:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/02_intermediate/braak_ml/tables
  result_type: alzmodels.studies.braak_ml.study.Inputs
  metadata: {kedro-viz: {layer: intermediate}}

braak_ml.loaded_model:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: intermediate}}

braak_ml.scans:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/02_intermediate/braak_ml/scans
  result_type: alzmodels.braak.reading.scans.Scans
  metadata: {kedro-viz: {layer: intermediate}}

braak_ml.cohort:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/03_primary/braak_ml/cohort
  result_type: alzmodels.braak.preparation.cohort.Cohort
  metadata: {kedro-viz: {layer: primary}}

braak_ml.held_out_predictions:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/braak_ml/held_out_predictions
  result_type: dict[str, alzmodels.braak.evaluation.validation.Validation]
  metadata: {kedro-viz: {layer: models}}

braak_ml.scores:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/braak_ml/scores
  result_type: pandas.DataFrame
  metadata: {kedro-viz: {layer: models}}

# The saved model is made from this, and Kedro-Viz hides its layers if a later one feeds an earlier.
braak_ml.other_sites:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/braak_ml/other_sites
  result_type: alzmodels.studies.braak_ml.study.Study.other_sites
  metadata: {kedro-viz: {layer: models}}

braak_ml.model:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/braak_ml/model
  result_type: alzmodels.braak.final_model.FinalModel
  metadata: {kedro-viz: {layer: models}}

braak_ml.group_statistics:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/braak_ml/group_statistics
  result_type: alzmodels.braak.preparation.describe.Description
  metadata: {kedro-viz: {layer: model_output}}

braak_ml.importance:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/braak_ml/importance
  result_type: alzmodels.braak.explanation.importance.Importance
  metadata: {kedro-viz: {layer: model_output}}

braak_ml.new_predictions:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/braak_ml/new_predictions
  result_type: alzmodels.studies.braak_ml.study.Prediction
  metadata: {kedro-viz: {layer: model_output}}

braak_ml.study:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/braak_ml/study
  result_type: alzmodels.studies.braak_ml.study.Study | alzmodels.studies.braak_ml.study.Prediction
  metadata: {kedro-viz: {layer: model_output}}
