from kedro.pipeline import Pipeline

from alzmodels.pipelines.meg_dcm import nodes
from alzmodels.pipelines.wiring import Step, wire


def create_pipeline() -> Pipeline:
    return wire(
        "meg_dcm",
        Step(nodes.read_manifest, "settings data synthetic_folder", "manifest", check=True),
        Step(nodes.read_spm_fits, "manifest", "spm_fits", check=True),
        Step(nodes.design_analyses, "settings manifest spm_fits", "designs", check=True),
        Step(nodes.read_recordings, "settings manifest spm_fits", "recordings", check=True),
        Step(nodes.clean_and_average, "settings manifest recordings work_folder", "averages records"),
        Step(nodes.compare_mismatch_amplitudes, "settings manifest records", "mismatch"),
        Step(nodes.compute_lead_fields, "settings manifest averages work_folder", "spatial_modes"),
        Step(nodes.fit_each_recording, "settings spatial_modes work_folder", "fits"),
        Step(nodes.infer_group_effects, "settings designs spm_fits fits", "group_results"),
        Step(nodes.plan_trial, "settings", "power"),
        Step(nodes.draw_mismatch, "settings mismatch", "mismatch_figures"),
        Step(nodes.draw_model, "settings fits", "model_figures"),
        Step(nodes.draw_group_effects, "settings group_results power", "group_figures"),
        Step(
            nodes.gather_results,
            "manifest spm_fits records mismatch spatial_modes fits group_results",
            "study",
        ),
        Step(nodes.describe_participants, "settings study", "participant_pages"),
        Step(
            nodes.write_report,
            "settings study power group_figures mismatch_figures model_figures",
            "report",
        ),
    )
