"""The models trained on everyone, with all that is needed to read new people's tables for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from alzmodels import storage
from alzmodels.braak.evaluation.intervals import ErrorBands, fit_bands
from alzmodels.braak.evaluation.sites import SiteValidation
from alzmodels.braak.evaluation.validation import PAPER_MODELS, Validation
from alzmodels.braak.learning.models import REGIONS, Models, TrainingRows, fit_models
from alzmodels.braak.options import ALL, CohortOptions, LearningOptions
from alzmodels.braak.preparation.cohort import Cohort
from alzmodels.braak.preparation.harmonise import Harmoniser, fit_harmoniser
from alzmodels.braak.reading.scans import TABLE_ROLES, Scans, read_scans
from alzmodels.braak.reading.tracers import tracer_name
from alzmodels.errors import InputError
from alzmodels.parallel import Mapper, task_seed
from alzmodels.tables import name_key

FORMAT = "braak_ml model 1"
_MIN_SCANS_FOR_BANDS = 40


@dataclass(frozen=True)
class FinalModel:
    """The default SVR, network and ridge on all features, with all that is needed to apply them.

    The SVR's support vectors are participants' standardised rows: guard a saved model as their data.

    Attributes
    ----------
    reading
        How the training tables were read. New tables are read the same way.
    levels
        The sites, and other covariates' levels, that the training scans had.
    scores
        What cross-validation found for these models.
    classes
        For a yes or no, the labels of 0 and 1. A prediction is then the probability of the second.
    bands, new_site_bands
        Give each prediction its interval: from cross-validation, and from leaving sites out.
    extremes : (2, features)
        Each feature's least and greatest value in training.

    Examples
    --------
    >>> from alzmodels.studies.braak_ml import BraakMlSettings, run_study
    >>> study = run_study(BraakMlSettings(folds=3, lime_repeats=1))  # the synthetic study
    >>> study.final_model().save("model")
    >>> FinalModel.load("model").people
    33
    """

    format: str
    synthetic: bool
    reading: CohortOptions
    target: str
    group: str
    people: int
    names: tuple[str, ...]
    levels: dict[str, list[str]]
    harmoniser: Harmoniser
    models: Models
    scores: pd.DataFrame
    classes: tuple[str, str] | None = None
    bands: ErrorBands | None = None
    new_site_bands: ErrorBands | None = None
    extremes: np.ndarray | None = None

    def save(self, folder: Path | str) -> None:
        storage.save(self, folder)

    @classmethod
    def load(cls, folder: Path | str) -> "FinalModel":
        stored = storage.load(folder)
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise InputError(f"{folder} is not a '{FORMAT}'. Name a run's 06_models/braak_ml/model folder.")
        return storage.load(folder, cls)

    def read(self, options: CohortOptions) -> Scans:
        """Read new people's tables. Settings left at their defaults are taken from the training run."""
        given = options.model_dump(include=set(CohortOptions.model_fields), exclude_defaults=True)
        fixed = self.reading.model_dump(include={"adjust_for", "target", "classes", "outcome"})
        given["columns"] = self.reading.columns.model_dump(exclude={"group"}) | given.get("columns", {})
        merged = CohortOptions.model_validate(self.reading.model_dump() | given | fixed)
        scans = read_scans(merged, need_target=False, learnt=self.names)
        self._check_comparable(scans)
        return scans

    def _check_comparable(self, scans: Scans) -> None:
        options, trained = scans.options, self.reading
        for kind, learnt, given in (
            ("tracer", trained.tracer, options.tracer),
            ("measure", _as_names(trained.measure), _as_names(options.measure)),
        ):
            if learnt and given and not {*map(tracer_name, given)} <= {*map(tracer_name, learnt)}:
                raise InputError(
                    f"{options.data}: the {kind} is {'+'.join(given)}, and the model learnt "
                    f"{'+'.join(learnt)}. Their values are not comparable. Train a model on this {kind}."
                )
        found = set(map(name_key, scans.features.values))
        if absent := [name for name in self.names if name_key(name) not in found]:
            raise InputError(
                f"{options.data} lacks {len(absent)} of the model's features, such as '{absent[0]}'. "
                "Add them, or train a model on the features that both tables have."
            )
        if text := set(self.harmoniser.coding.mean_and_sd) - set(scans.covariates.select_dtypes("number")):
            raise InputError(f"{options.data}: '{min(text)}' holds text, and the model learnt it as numbers.")
        if sexes := self.levels.get("sex"):
            # Under another coding even the codes in common may mean the other sex.
            unseen = {*scans.covariates["sex"].dropna()} - {*sexes}
            if unseen and any(code.isdigit() for code in (*unseen, *sexes)):
                raise InputError(
                    f"{options.data}: sex is coded differently from the model's, which is "
                    f"{' or '.join(sexes)}. Code it as the training table did."
                )


def _as_names(measure: str | None) -> tuple[str, ...]:
    return (measure,) if measure else ()


def train_final_model(
    cohort: Cohort,
    validation: Validation,
    scores: pd.DataFrame,
    other_sites: SiteValidation | None,
    options: LearningOptions,
    mapper: Mapper = map,
) -> FinalModel:
    """Repeat what each fold did, on every modelled scan."""
    sample, seed = cohort.sample, task_seed(options.seed, "final model")
    harmoniser = fit_harmoniser(sample.features, sample.covariates, options.harmonisation)
    rows = TrainingRows.of(sample, harmoniser, ALL, seed)
    reading = cohort.scans.options.model_dump(
        include=set(CohortOptions.model_fields) - {*TABLE_ROLES, "tables"}
    )
    return FinalModel(
        FORMAT,
        options.data is None,
        CohortOptions.model_validate(reading),
        cohort.scans.target,
        cohort.group,
        sample.people,
        sample.names,
        {name: sorted(sample.covariates[name].dropna().unique()) for name in harmoniser.coding.level_shares},
        harmoniser,
        fit_models(rows, options, np.random.default_rng(seed), mapper),
        scores[scores["set"].eq(ALL) & ~scores["model"].isin(PAPER_MODELS)].reset_index(drop=True),
        cohort.scans.classes,
        _bands(cohort, validation.predicted[REGIONS]),
        _bands(cohort, other_sites.predicted[REGIONS], _MIN_SCANS_FOR_BANDS) if other_sites else None,
        np.array([np.nanmin(sample.features, axis=0), np.nanmax(sample.features, axis=0)]),
    )


def _bands(cohort: Cohort, predicted: np.ndarray, fewest: int = 0) -> ErrorBands | None:
    sample, known = cohort.sample, ~np.isnan(predicted)
    if sample.two_valued or known.sum() < fewest:
        return None
    return fit_bands(predicted[known], sample.target[known], cohort.scale)
