"""The graph of ``braak_ml``."""

from kedro.pipeline import Pipeline

from alzmodels.pipelines.braak_ml import nodes
from alzmodels.pipelines.wiring import Step, wire

_TABLES = "regional_table clinical_table diagnoses_table demographics_table synthetic_folder"
_RESULTS = "group_statistics held_out_predictions scores importance"
_FIGURES = "cohort_figures prediction_figures importance_figures"


def create_pipeline() -> Pipeline:
    return wire(
        "braak_ml",
        Step(nodes.locate_tables, f"settings {_TABLES}", "tables", check=True),
        Step(nodes.match_scans_to_visits, "tables saved_model", "scans", check=True),
        Step(nodes.select_cohort, "settings scans", "cohort", check=True),
        Step(nodes.compare_groups_and_correlate, "settings cohort", "group_statistics"),
        Step(nodes.harmonise_and_cross_validate, "settings cohort", "held_out_predictions"),
        Step(nodes.score_predictions, "settings cohort held_out_predictions", "scores"),
        Step(nodes.explain_with_lime, "settings cohort held_out_predictions scores", "importance"),
        Step(nodes.train_or_load_model, "settings cohort scores saved_model", "model"),
        Step(nodes.predict_new_people, "settings model scans", "new_predictions"),
        Step(nodes.gather_results, f"settings tables cohort {_RESULTS}", "study"),
        Step(nodes.draw_figures, "study", _FIGURES),
        Step(nodes.write_participant_pages, "settings study scans new_predictions", "participant_pages"),
        Step(nodes.write_report, f"settings study model scans new_predictions {_FIGURES}", "report"),
    )
