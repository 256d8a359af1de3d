"""The graph of ``braak_ml``."""

from collections.abc import Callable
from typing import Any

from kedro.pipeline import Node, Pipeline

from alzmodels.pipelines.braak_ml import nodes

_FIGURES = "cohort_figures prediction_figures importance_figures"


def _step(function: Callable[..., Any], inputs: str, outputs: str, tags: str | None = None) -> Node:
    reads, writes = (
        ["params:braak_ml" if name == "settings" else f"braak_ml.{name}" for name in names.split()]
        for names in (inputs, outputs)
    )
    return Node(
        function,
        reads,
        writes if len(writes) > 1 else writes[0],
        name=f"braak_ml.{function.__name__}",
        tags=tags,
    )


def create_pipeline() -> Pipeline:
    tables = "regional_table clinical_table diagnoses_table demographics_table synthetic_folder"
    return Pipeline(
        [
            _step(nodes.locate_tables, f"settings {tables}", "tables", tags="check"),
            _step(nodes.match_scans_to_visits, "tables saved_model", "scans", tags="check"),
            _step(nodes.select_cohort, "settings scans", "cohort", tags="check"),
            _step(nodes.compare_groups_and_correlate, "settings cohort", "group_statistics"),
            _step(nodes.harmonise_and_cross_validate, "settings cohort", "held_out_predictions"),
            _step(nodes.score_predictions, "settings cohort held_out_predictions", "scores"),
            _step(nodes.explain_with_lime, "settings cohort held_out_predictions scores", "importance"),
            _step(nodes.train_or_load_model, "settings cohort scores saved_model", "model"),
            _step(nodes.predict_new_people, "settings model scans", "new_predictions"),
            _step(
                nodes.gather_results,
                "settings tables cohort group_statistics held_out_predictions scores importance",
                "study",
            ),
            _step(nodes.draw_figures, "study", _FIGURES),
            _step(nodes.list_people, "settings study scans new_predictions", "participant_pages"),
            _step(nodes.write_report, f"settings study model scans new_predictions {_FIGURES}", "report"),
        ]
    )
