"""The models trained on everyone, and their use on new people."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin_min

from alzmodels import storage
from alzmodels.braak.evaluation.resampling import Bootstrap
from alzmodels.braak.evaluation.scores import interval_columns
from alzmodels.braak.learning.models import BASELINE, MODELS, Models, TrainingRows, fit_models
from alzmodels.braak.options import ALL, CohortOptions, LearningOptions
from alzmodels.braak.preparation.cohort import MIN_PEOPLE, Cohort
from alzmodels.braak.preparation.harmonise import LARGEST_Z, SITE, Harmoniser, fit_harmoniser
from alzmodels.braak.reading.scans import TABLE_ROLES, Scans, exclude, read_scans
from alzmodels.braak.reading.tracers import tracer_name
from alzmodels.errors import InputError
from alzmodels.parallel import Mapper, task_seed
from alzmodels.tables import name_key

FORMAT = "braak_ml model 1"
_FARTHEST_MEDIAN_Z = 5
_SAME_SCAN_DISTANCE = 1e-3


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
        fixed = {"adjust_for": self.reading.adjust_for, "target": self.reading.target}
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


@dataclass(frozen=True)
class Application:
    """A saved model's predictions for new scans.

    Attributes
    ----------
    predictions
        By the table's row: each model's prediction, or in ``withheld`` the reason that there is none.
    scores
        Per ``model``, where enough people of the model's group have the outcome; else empty.
    overlaps_training
        Some scans trained the model. It knows only its support vectors again, so none at all is scored.
    """

    predictions: pd.DataFrame
    scores: pd.DataFrame
    overlaps_training: bool


def _as_names(measure: str | None) -> tuple[str, ...]:
    return (measure,) if measure else ()


def train_final_model(
    cohort: Cohort, scores: pd.DataFrame, options: LearningOptions, mapper: Mapper = map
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
        scores[scores["set"].eq(ALL) & scores["model"].isin([*MODELS, BASELINE])].reset_index(drop=True),
    )


def apply_model(model: FinalModel, scans: Scans) -> Application:
    """Predict each scan that the model can speak for.

    A scan from an unseen site gets no prediction: the site's offset is unknown, and would pass for disease.
    """
    table, covariates = scans.features.values, scans.covariates
    by_key = {name_key(name): name for name in table}
    values = table[[name if name in table else by_key[name_key(name)] for name in model.names]]
    features = model.harmoniser.standardise(values.to_numpy(), covariates)
    reasons = {"more than half of the features missing": values.isna().mean(axis=1) > 0.5}
    for name, levels in model.levels.items():
        tolerated = covariates[name].isna() & (name != SITE)
        reasons[f"a {name} that the model has not seen"] = ~covariates[name].isin(levels) & ~tolerated
    for name, (mean, sd) in model.harmoniser.coding.mean_and_sd.items():
        reasons[f"{name} far outside the training range"] = (covariates[name] - mean).abs() > LARGEST_Z * sd
    far = (np.median(np.abs(features), axis=1) > _FARTHEST_MEDIAN_Z) | (np.abs(features) >= LARGEST_Z).any(
        axis=1
    )
    reasons["features far outside the training range: check their unit"] = pd.Series(far, values.index)
    withheld = exclude(scans.records["excluded"], reasons)
    predicted = pd.DataFrame(model.models.predict(features), values.index).where(withheld.eq(""), axis=0)
    records = scans.records
    alike = records["group"].eq(model.group) | (model.group == ALL) | (scans.grouped_by is None)
    testable = records[withheld.eq("") & records["target"].notna() & alike & ~records["other_cause"]]
    predictions = predicted[list(MODELS)].assign(withheld=withheld, in_modelled_group=alike)
    vectors = model.models.svr.vectors
    if len(vectors) and pairwise_distances_argmin_min(features, vectors)[1].min() < _SAME_SCAN_DISTANCE:
        return Application(predictions, pd.DataFrame(), overlaps_training=True)
    scores = _external_scores(predicted.loc[testable.index], testable)
    return Application(predictions, scores, overlaps_training=False)


def _external_scores(predicted: pd.DataFrame, records: pd.DataFrame) -> pd.DataFrame:
    if records["person"].nunique() < MIN_PEOPLE:
        return pd.DataFrame()
    # The model is fixed, so unlike cross-validation's these predictions are independent.
    bootstrap = Bootstrap(pd.factorize(records["person"])[0], seed=0, widening=1)
    target = records["target"].to_numpy()
    return pd.DataFrame(
        {"model": name, "people": bootstrap.people}
        | interval_columns("mae", bootstrap.mean(np.abs(values.to_numpy() - target)))
        | ({} if name == BASELINE else interval_columns("rho", bootstrap.spearman(values.to_numpy(), target)))
        for name, values in predicted.items()
    )
