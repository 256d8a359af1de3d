"""The steps of ``braak_ml``, and their order. With a saved model there is no cohort to train on."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from alzmodels.braak.options import ALL, CohortOptions
from alzmodels.parallel import Mapper
from alzmodels.steps import Step
from alzmodels.studies.braak_ml.settings import BraakMlSettings

if TYPE_CHECKING:
    from pandas import DataFrame

    from alzmodels.braak.evaluation.sites import SiteValidation
    from alzmodels.braak.evaluation.validation import Validation
    from alzmodels.braak.explanation.hubs import Hubs
    from alzmodels.braak.explanation.importance import Importance
    from alzmodels.braak.final_model import FinalModel
    from alzmodels.braak.preparation.cohort import Cohort
    from alzmodels.braak.preparation.describe import Description
    from alzmodels.braak.reading.scans import Scans
    from alzmodels.studies.braak_ml.study import Inputs, Prediction, Study


def locate_tables(
    settings: BraakMlSettings,
    regional_table: Path | None,
    clinical_table: Path | None,
    diagnoses_table: Path | None,
    demographics_table: Path | None,
    synthetic_folder: Path,
) -> Inputs:
    """Name the tables to read. With none named, write the synthetic study's."""
    from alzmodels.studies.braak_ml.study import Inputs
    from alzmodels.synthetic.braak_study import write_study

    given = settings.model_dump(include=set(CohortOptions.model_fields))
    if regional_table is None:
        synthetic, truth = write_study(synthetic_folder, settings.seed)
        return Inputs(
            CohortOptions.model_validate(given | synthetic | {"tracer": settings.tracer or "PIB"}), truth
        )
    given |= {"data": regional_table, "clinical": clinical_table}
    given |= {"diagnoses": diagnoses_table, "demographics": demographics_table}
    return Inputs(CohortOptions.model_validate(given), None)


def load_saved_model(saved_model: Path) -> FinalModel:
    """Open the model that ``braak_ml.model`` names."""
    from alzmodels.braak.final_model import FinalModel

    return FinalModel.load(saved_model)


def match_scans_to_visits(tables: Inputs, loaded_model: FinalModel | None) -> Scans:
    """Read the regional values, and give each scan its outcome, diagnosis and covariates."""
    from alzmodels.braak.reading.scans import read_scans

    return loaded_model.read(tables.options) if loaded_model else read_scans(tables.options)


def select_cohort(settings: BraakMlSettings, scans: Scans) -> Cohort:
    """Choose the scans to model, and refuse a cohort that is too small."""
    from alzmodels.braak.preparation.cohort import form_cohort

    return form_cohort(scans)


def compare_groups_and_correlate(settings: BraakMlSettings, cohort: Cohort) -> Description:
    """Compare the diagnostic groups, and correlate each stage's amyloid with the outcome."""
    from alzmodels.braak.preparation.describe import describe

    return describe(cohort, settings)


def harmonise_and_cross_validate(
    settings: BraakMlSettings, cohort: Cohort, mapper: Mapper
) -> dict[str, Validation]:
    """Predict each person from models that never saw them."""
    from alzmodels.braak.evaluation.validation import cross_validate

    return cross_validate(cohort.sample, settings, mapper)


def score_predictions(
    settings: BraakMlSettings, cohort: Cohort, held_out_predictions: dict[str, Validation], mapper: Mapper
) -> DataFrame:
    """Score each model's held-out predictions, with intervals and tests."""
    from alzmodels.braak.evaluation.scores import score_models

    return score_models(cohort.sample, held_out_predictions, settings, mapper)


def leave_each_site_out(settings: BraakMlSettings, cohort: Cohort, mapper: Mapper) -> SiteValidation | None:
    """Predict each site from the others, calibrating it from its own scans."""
    from alzmodels.braak.evaluation.sites import leave_sites_out

    return leave_sites_out(cohort.sample, settings, mapper)


def find_regional_hubs(settings: BraakMlSettings, cohort: Cohort) -> Hubs:
    """Name the regions and Braak stages that matter beyond the covariates and the global level."""
    from alzmodels.braak.explanation.hubs import find_hubs

    return find_hubs(cohort.sample, settings)


def explain_with_lime(
    settings: BraakMlSettings,
    cohort: Cohort,
    held_out_predictions: dict[str, Validation],
    hubs: Hubs,
    mapper: Mapper,
) -> Importance:
    """Rank the features by how much the network leans on them."""
    from alzmodels.braak.explanation.importance import explain

    return explain(cohort.sample, settings, hubs, held_out_predictions[ALL], mapper)


def predict_new_people(settings: BraakMlSettings, loaded_model: FinalModel, scans: Scans) -> Prediction:
    """Apply the saved model to each scan that it can speak for."""
    from alzmodels.braak.application import apply_model
    from alzmodels.studies.braak_ml.study import Prediction

    return Prediction(settings, loaded_model, scans, apply_model(loaded_model, scans))


def gather_results(
    settings: BraakMlSettings,
    tables: Inputs,
    cohort: Cohort,
    group_statistics: Description,
    held_out_predictions: dict[str, Validation],
    scores: DataFrame,
    other_sites: SiteValidation | None,
    hubs: Hubs,
    importance: Importance,
    new_predictions: Prediction | None,
) -> Study | Prediction:
    """Put every result in one object: the study's, or else the saved model's."""
    from alzmodels.studies.braak_ml.study import Study

    if new_predictions:
        return new_predictions
    return Study(
        settings,
        cohort,
        group_statistics,
        held_out_predictions,
        scores,
        importance,
        tables.truth,
        hubs,
        other_sites,
    )


def train_model(
    settings: BraakMlSettings,
    cohort: Cohort,
    held_out_predictions: dict[str, Validation],
    scores: DataFrame,
    other_sites: SiteValidation | None,
    mapper: Mapper,
) -> FinalModel:
    """Train the default models on every modelled scan, for use on new people."""
    from alzmodels.braak.final_model import train_final_model

    return train_final_model(cohort, held_out_predictions[ALL], scores, other_sites, settings, mapper)


_TABLES = ["regional_table", "clinical_table", "diagnoses_table", "demographics_table", "synthetic_folder"]
_STUDIED = ["settings", "cohort"]
_VALIDATED = [*_STUDIED, "held_out_predictions"]
_RESULTS = ["tables", "group_statistics", "scores", "other_sites", "hubs", "importance", "new_predictions"]
STEPS = [
    Step(locate_tables, inputs=["settings", *_TABLES], outputs="tables", tags="check"),
    Step(load_saved_model, inputs=["saved_model"], outputs="loaded_model", needs="saved_model", tags="check"),
    Step(match_scans_to_visits, inputs=["tables", "loaded_model"], outputs="scans", tags="check"),
    Step(
        select_cohort,
        inputs=["settings", "scans"],
        outputs="cohort",
        when=lambda given: not given["settings"].model,
        tags="check",
    ),
    Step(compare_groups_and_correlate, inputs=_STUDIED, outputs="group_statistics", needs="cohort"),
    Step(harmonise_and_cross_validate, inputs=_STUDIED, outputs="held_out_predictions", needs="cohort"),
    Step(score_predictions, inputs=_VALIDATED, outputs="scores", needs="cohort"),
    Step(
        leave_each_site_out,
        inputs=_STUDIED,
        outputs="other_sites",
        needs="cohort",
        when=lambda given: given["cohort"].sample.site is not None,
    ),
    Step(find_regional_hubs, inputs=_STUDIED, outputs="hubs", needs="cohort"),
    Step(explain_with_lime, inputs=[*_VALIDATED, "hubs"], outputs="importance", needs="cohort"),
    Step(
        predict_new_people,
        inputs=["settings", "loaded_model", "scans"],
        outputs="new_predictions",
        needs="loaded_model",
    ),
    Step(gather_results, inputs=[*_VALIDATED, *_RESULTS], outputs="study"),
    Step(train_model, inputs=[*_VALIDATED, "scores", "other_sites"], outputs="model", needs="cohort"),
]
