"""The graph of ``adni_sde``."""

from kedro.pipeline import Pipeline

from alzmodels.pipelines.adni_sde import nodes
from alzmodels.pipelines.wiring import Step, wire

_FITTED = "settings cohort cohort_fit"
_RESULTS = "dynamics paper_fit abc_posterior cohort_fit checks people forecast_scores treatments"


def create_pipeline() -> Pipeline:
    return wire(
        "adni_sde",
        Step(
            nodes.read_visits,
            "settings cohort_table demographics_table synthetic_folder",
            "visits",
            check=True,
        ),
        Step(nodes.select_people, "settings visits", "cohort", check=True),
        Step(nodes.explore_dynamics, "settings", "dynamics"),
        Step(nodes.fit_cohort_by_nuts, "settings cohort", "cohort_fit"),
        Step(nodes.fit_sde_by_abc, "settings cohort", "abc_posterior"),
        Step(nodes.fit_as_published, "settings cohort", "paper_fit"),
        Step(nodes.check_fit_and_rivals, _FITTED, "checks"),
        Step(nodes.place_people_on_curve, _FITTED, "people"),
        Step(nodes.score_held_out_forecasts, _FITTED, "forecast_scores"),
        Step(nodes.simulate_treatments, _FITTED, "treatments"),
        Step(nodes.gather_results, f"settings cohort {_RESULTS}", "study"),
        Step(nodes.draw_dynamics, "settings dynamics", "dynamics_figures"),
        Step(nodes.draw_fit, "study", "fit_figures"),
        Step(nodes.write_participant_pages, "study", "participant_pages"),
        Step(nodes.write_report, "study dynamics_figures fit_figures", "report"),
    )
