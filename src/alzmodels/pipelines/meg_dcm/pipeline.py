from collections.abc import Callable
from typing import Any

from kedro.pipeline import Node, Pipeline

from alzmodels.pipelines.meg_dcm import nodes


def create_pipeline() -> Pipeline:
    return Pipeline(
        [
            _node(nodes.read_manifest, "settings data synthetic_folder", "manifest", "check"),
            _node(nodes.read_spm_fits, "manifest", "spm_fits", "check"),
            _node(nodes.design_analyses, "settings manifest spm_fits", "designs", "check"),
            _node(nodes.read_recordings, "settings manifest spm_fits", "recordings", "check"),
            _node(nodes.clean_and_average, "settings manifest recordings work_folder", "averages records"),
            _node(nodes.compare_mismatch_amplitudes, "settings manifest records", "mismatch"),
            _node(nodes.compute_lead_fields, "settings manifest averages", "spatial_modes"),
            _node(nodes.fit_each_recording, "settings spatial_modes work_folder", "fits"),
            _node(nodes.infer_group_effects, "settings designs spm_fits fits", "group_results"),
            _node(nodes.plan_trial, "settings", "power"),
            _node(nodes.draw_mismatch, "settings mismatch", "mismatch_figures"),
            _node(nodes.draw_model, "settings fits", "model_figures"),
            _node(nodes.draw_group_effects, "settings group_results power", "group_figures"),
            _node(
                nodes.gather_results,
                "manifest spm_fits records mismatch spatial_modes fits group_results",
                "study",
            ),
            _node(nodes.describe_participants, "settings study", "participant_pages"),
            _node(
                nodes.write_report,
                "settings study power group_figures mismatch_figures model_figures",
                "report",
            ),
        ]
    )


def _node(step: Callable[..., Any], inputs: str, outputs: str, tag: str | None = None) -> Node:
    made = _entries(outputs)
    name = f"meg_dcm.{step.__name__}"
    return Node(step, _entries(inputs), made if len(made) > 1 else made[0], name=name, tags=tag)


def _entries(names: str) -> list[str]:
    return ["params:meg_dcm" if name == "settings" else f"meg_dcm.{name}" for name in names.split()]
