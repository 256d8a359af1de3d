meg_dcm.data:
  type: alzmodels.runtime.datasets.InputFile
  filepath: ${setting:meg_dcm.data}
  metadata: {kedro-viz: {layer: raw}}

# Cleaned averages as FIF, and the finished recordings that a later run resumes from.
meg_dcm.work_folder:
  type: alzmodels.runtime.datasets.Folder
  path: ${setting:output_dir}/02_intermediate/meg_dcm/recordings
  metadata: {kedro-viz: {layer: raw}}

meg_dcm.manifest:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/02_intermediate/meg_dcm/manifest
  result_type: alzmodels.studies.meg_dcm.manifest.Manifest
  metadata: {kedro-viz: {layer: intermediate}}

meg_dcm.spm_fits:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/02_intermediate/meg_dcm/spm_fits
  result_type: alzmodels.studies.meg_dcm.spm_fits.SavedFits
  metadata: {kedro-viz: {layer: intermediate}}

# These three are the user's own files, or those in the work folder, so they are not stored again.
meg_dcm.recordings:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: intermediate}}

meg_dcm.averages:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: primary}}

meg_dcm.lead_fields:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: primary}}

meg_dcm.records:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/03_primary/meg_dcm/records
  result_type: list[alzmodels.studies.meg_dcm.averages.Record]
  metadata: {kedro-viz: {layer: primary}}

meg_dcm.designs:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/05_model_input/meg_dcm/designs
  result_type: alzmodels.studies.meg_dcm.analyses.AnalysisPlan
  metadata: {kedro-viz: {layer: model_input}}

meg_dcm.spatial_modes:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/05_model_input/meg_dcm/spatial_modes
  result_type: list[alzmodels.studies.meg_dcm.first_level.Modes]
  metadata: {kedro-viz: {layer: model_input}}

meg_dcm.fits:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/meg_dcm/fits
  result_type: list[alzmodels.dcm.fit.Outcome]
  metadata: {kedro-viz: {layer: models}}

meg_dcm.network:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/05_model_input/meg_dcm/network
  result_type: alzmodels.studies.meg_dcm.lead_fields.NetworkChoice
  metadata: {kedro-viz: {layer: model_input}}

meg_dcm.circuits:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/06_models/meg_dcm/circuits
  result_type: list[alzmodels.dcm.joint.study.Circuits]
  metadata: {kedro-viz: {layer: models}}

# The number of files written to predicted/ in the work folder.
meg_dcm.predictions:
  type: MemoryDataset
  metadata: {kedro-viz: {layer: model_output}}

meg_dcm.mismatch:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/meg_dcm/mismatch
  result_type: alzmodels.studies.meg_dcm.sensor_statistics.SensorResults
  metadata: {kedro-viz: {layer: model_output}}

meg_dcm.group_results:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/meg_dcm/group_results
  result_type: alzmodels.studies.meg_dcm.group.GroupResults
  metadata: {kedro-viz: {layer: model_output}}

meg_dcm.power:
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/meg_dcm/power
  result_type: alzmodels.studies.meg_dcm.planner.PowerCurve
  metadata: {kedro-viz: {layer: model_output}}

meg_dcm.study:
  type: MemoryDataset
  copy_mode: assign
  metadata: {kedro-viz: {layer: model_output}}
