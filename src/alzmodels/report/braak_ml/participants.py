"""The pages and tables of single people, for a study and for a saved model. They are never shared."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from alzmodels.braak.evaluation.intervals import held_out_bands
from alzmodels.braak.evaluation.validation import PAPER_MODELS, outer_folds
from alzmodels.braak.learning.models import COVARIATES, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.reading.scans import Scans
from alzmodels.options import StudyOptions
from alzmodels.report.braak_ml.figures import STYLES
from alzmodels.report.braak_ml.wording import MODEL_NAMES, Words, capital, group_label, people_in
from alzmodels.report.document import Block, Listing, ParticipantPages, Picture, Section
from alzmodels.report.drawing import GREY, finish, house_style
from alzmodels.report.numbers import number, with_interval
from alzmodels.studies.braak_ml.study import Prediction, Study


def statuses(study: Study) -> pd.Series:
    """Return what became of each scan."""
    cohort = study.cohort
    status = "excluded: " + pd.Series(cohort.excluded, cohort.scans.records.index)
    status[cohort.rows] = np.where(cohort.modelled, "modelled", "control, for the group statistics")
    return status


def _identities(scans: Scans) -> pd.DataFrame:
    """Return who each scan is, with the row of the regional table that holds it."""
    return scans.records.assign(row=scans.records.index)[["participant", "row", "group"]]


def study_participants(study: Study) -> ParticipantPages:
    """List every scan with its fate and its held-out predictions, and DVRs made from curves."""
    cohort, scans, sample = study.cohort, study.cohort.scans, study.cohort.sample
    folds, whole = outer_folds(sample, study.settings), study.validations[ALL].predicted
    lower = upper = np.full(len(sample.target), np.nan)
    if not sample.two_valued:
        lower, upper = held_out_bands(whole[REGIONS], sample.target, folds, cohort.scale)
    results = {"fold": pd.array(folds.argmax(axis=0) + 1, dtype="Int64")}
    results |= {"predicted": whole[REGIONS], "lower": lower, "upper": upper}
    for name, validation in reversed(study.validations.items()):
        results |= {f"{model}:{name}": values for model, values in validation.predicted.items()}
    people = _identities(scans).assign(observed=scans.records["target"], status=statuses(study))
    people = people.join(pd.DataFrame(results, cohort.rows[cohort.modelled]))
    tables = {"people": people}
    if scans.from_curves:
        tables["dvrs"] = people[["participant", "row"]].join(scans.features.values, rsuffix="_dvr")
    words = Words(scans)
    shown = _listing(people, words)
    if words.covariates:
        shown["From the covariates alone"] = people[f"{COVARIATES}:{ALL}"].map(_cell)
    scatters = {model: whole[model] for model in (REGIONS, *PAPER_MODELS) if model in whole}
    blocks: list[Block] = [
        _introduction(words, "by a model that was trained without that person", bands=not sample.two_valued),
        _scatter(sample.target, scatters, words, study.settings),
        Listing(
            "Every scan, the modelled ones first. people.csv also has each model and set of regions",
            shown.assign(Status=people["status"]).loc[people["fold"].isna().sort_values(kind="stable").index],
        ),
    ]
    return ParticipantPages(
        f"Each scan's predicted {words.outcome}", study.settings, [Section("Scans", blocks)], tables
    )


def application_participants(made: Prediction) -> ParticipantPages:
    model, people = made.model, _identities(made.scans).join(made.application.predictions)
    words = Words(made.scans, model.target)
    notes = ("no prediction: " + people["withheld"]).where(people["withheld"].ne(""), "")
    notes = notes.mask(notes.eq("") & people["extrapolated"], "beyond any scan that trained the model")
    notes = notes.mask(notes.eq("") & ~people["in_modelled_group"], "not of the group that trained the model")
    source = f"by a model trained on {people_in(model.people, model.group)}"
    blocks: list[Block] = [
        _introduction(
            words, source, bands=model.bands is not None, own_covariates=model.models.terms is not None
        ),
        Listing(
            "Every scan. people.csv also has each model's prediction",
            _listing(people, words).assign(Note=notes),
        ),
    ]
    title = f"Each new scan's predicted {words.outcome}"
    return ParticipantPages(title, made.settings, [Section("Scans", blocks)], {"people": people})


def _introduction(words: Words, source: str, *, bands: bool, own_covariates: bool = True) -> str:
    covariates = f" and {'the person' if own_covariates else 'an average person'}'s {words.covariates}"
    kind = f"probability of {words.event}" if words.scans.classes else words.outcome
    return (
        f"Each row gives the {kind} that is predicted from "
        f"{words.subject}{covariates * bool(words.covariates)}, {source}. "
        + "The range in brackets holds the measured value for about 95% of such people. " * bands
        + "It is a research estimate, and not a diagnosis."
    )


def _cell(value: float) -> str:
    return "" if pd.isna(value) else number(value)


def _as_measured(value: float) -> str:
    return f"{value:.0f}" if float(value).is_integer() else number(value)


def _one_of(group: str) -> str:
    return "control" if group == "control" else group_label(group)


def _listing(people: pd.DataFrame, words: Words) -> pd.DataFrame:
    classes = dict(enumerate(map(_one_of, words.scans.classes or ())))
    predicted = [
        _cell(row.predicted) if pd.isna(row.lower) else with_interval(row.predicted, row.lower, row.upper)
        for row in people[["predicted", "lower", "upper"]].itertuples()
    ]
    shown = {
        "Participant": people["participant"],
        "Row in your table": people["row"].astype(str),
        "Group": people["group"].map(_one_of),
        "Measured": people["observed"]
        .map(classes or _as_measured, na_action="ignore")
        .astype(object)
        .fillna(""),
        f"Predicted {words.unit}": predicted,
    }
    return pd.DataFrame(shown).drop(columns=[] if words.scans.grouped_by else "Group")


@house_style()
def _scatter(
    observed: np.ndarray, predicted: dict[str, np.ndarray], words: Words, settings: StudyOptions
) -> Picture:
    figure = Figure((1.2 + 2.6 * len(predicted), 3))
    (panels,) = figure.subplots(1, len(predicted), sharey=True, squeeze=False)
    for panel, (model, values) in zip(panels, predicted.items(), strict=True):
        panel.plot(values, observed, "o", color=STYLES[model]["color"], markersize=3, alpha=0.6, mew=0)
        panel.axline((observed.mean(), observed.mean()), slope=1, color=GREY, linestyle=":")
        title = MODEL_NAMES[model] if model in PAPER_MODELS else "The default method, as in the table"
        panel.set(xlabel=f"Predicted {words.unit}", title=title * (len(predicted) > 1))
    panels[0].set_ylabel(capital(f"measured {words.scans.target}"))
    return finish(
        figure, "people", "Each scan's measured value against its prediction.", settings, draft=True
    )
