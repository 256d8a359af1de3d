# What the analyses have in common. Their own entries, in the files beside this one, come first.
"{analysis}.synthetic_folder":
  type: alzmodels.runtime.datasets.Folder
  path: ${setting:output_dir}/01_raw/synthetic/{analysis}
  metadata: {kedro-viz: {layer: raw}}

# A result needs no entry of its own if the analysis's Study has a field of the same name.
"{analysis}.{result}":
  type: alzmodels.runtime.datasets.Result
  path: ${setting:output_dir}/07_model_output/{analysis}/{result}
  result_type: alzmodels.studies.{analysis}.study.Study.{result}
  metadata: {kedro-viz: {layer: model_output}}

"{analysis}.estimates":
  type: alzmodels.runtime.datasets.Estimates
  path: ${setting:output_dir}/07_model_output/{analysis}/estimates
  report_path: ${setting:output_dir}/08_reporting/{analysis}
  metadata: {kedro-viz: {layer: reporting}}

"{analysis}.{subject}_figures":
  type: alzmodels.runtime.datasets.Figures
  path: ${setting:output_dir}/07_model_output/{analysis}/{subject}_figures
  metadata: {kedro-viz: {layer: reporting}}

"{analysis}.participant_pages":
  type: alzmodels.runtime.datasets.Participants
  path: ${setting:output_dir}/08_reporting/{analysis}
  metadata: {kedro-viz: {layer: reporting}}

"{analysis}.report":
  type: alzmodels.runtime.datasets.GroupReport
  path: ${setting:output_dir}/08_reporting/{analysis}
  metadata: {kedro-viz: {layer: reporting}}
