"""The group report of a study, and its page of single people."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from alzmodels.braak.evaluation.validation import outer_folds
from alzmodels.braak.explanation.importance import TOP
from alzmodels.braak.learning.models import MODELS
from alzmodels.braak.options import ALL
from alzmodels.braak.reading.scans import Scans
from alzmodels.report.braak_ml.methods import methods
from alzmodels.report.braak_ml.verdicts import findings, verdicts
from alzmodels.report.braak_ml.wording import MODEL_NAMES, group_label, interval, rho
from alzmodels.report.document import Block, Listing, ParticipantPages, Picture, Report, Section
from alzmodels.report.numbers import listed
from alzmodels.studies.braak_ml.study import Study
from alzmodels.synthetic.braak_study import Truth

_FEATURES_LISTED = 40


def study_report(
    study: Study,
    estimates: pd.DataFrame,
    cohort: Sequence[Picture],
    prediction: Sequence[Picture],
    importance: Sequence[Picture],
) -> Report:
    """Assemble the report round the three lists of figures that `figures` draws."""
    ranking, scans = study.importance.ranking, study.cohort.scans
    choices = [
        {"set": name, "fold": fold, **chosen}
        for name, validation in study.validations.items()
        for fold, chosen in enumerate(validation.choices, start=1)
    ]
    return Report(
        title=f"Regional measures and {scans.target}",
        settings=study.settings,
        findings=list(findings(study)),
        verdicts=list(verdicts(study)),
        sections=[
            *([_planted(study, study.truth)] if study.truth else []),
            Section("Prediction", [*prediction, *_score_tables(study)]),
            Section("Which features matter", [*importance, _importance_table(study)]),
            Section("The cohort", [*_cohort_tables(study), *cohort]),
            Section("Features and exclusions", _exclusions(study)),
            Section("Methods", list(methods(study))),
        ],
        estimates=estimates,
        inputs=scans.inputs,
        metrics={
            "people": study.cohort.sample.people,
            "hubs": len(study.importance.hubs),
            "lime_rank_agreement": ranking.agreement,
            "lime_zero_share": ranking.zero_share,
        },
        tables={"scores": study.scores, "lime_importances": ranking.table, "tuning": pd.DataFrame(choices)},
    )


def _planted(study: Study, truth: Truth) -> Section:
    ranked, differences = list(study.importance.ranking.table["feature"]), study.description.differences
    rows = [
        (
            f"rho: the true function's, and {MODEL_NAMES[model]}'s",
            f"{truth.best_rho:.2f}",
            rho(study.score(model)),
        )
        for model in MODELS
    ]
    rows += [
        (f"LIME's rank of {name}", f"in the top {TOP}", f"{ranked.index(name) + 1} of {len(ranked)}")
        for name in truth.regions
        if name in ranked
    ]
    if len(differences):
        found = interval(differences.set_index("set").loc[ALL], "difference", ".2f")
        rows.append(("DVR in MCI less that in controls", f"{truth.mci_shift_dvr:.2f}", found))
    story = (
        f"These people are simulated. Within MCI, {listed(list(truth.regions))} explain "
        f"{truth.r_squared:.0%} of the variance of the MMSE; all regions correlate at 0.5, and site and age "
        "shift them. The planted regions are not the paper's finding. With so few people, LIME is expected "
        "to miss some."
    )
    table = pd.DataFrame(rows, columns=["quantity", "planted", "recovered"])
    return Section(
        "Planted against recovered", [story, Listing("What was planted, and what was found", table)]
    )


def _score_tables(study: Study) -> list[Block]:
    scores = study.scores
    names = pd.DataFrame({"features": scores["set"], "model": scores["model"].map(MODEL_NAMES)})
    tests = names.assign(
        **{
            "rho": scores.apply(rho, axis=1),
            "partial rho": scores.apply(rho, axis=1, name="partial_rho"),
            "one-sided p": scores["p_value"],
            "FDR p": scores["fdr_p"],
        },
        **{
            name.replace("_", " "): scores[name]
            for name in ("permutation_p", "published_p")
            if name in scores
        },
        predicts=scores["predicts"].astype(object).where(scores["model"].isin(MODELS), None),
    )
    losses = names.assign(
        **{
            "training": scores["training_mae"],
            "held out": scores.apply(interval, axis=1, name="mae"),
            "gain over the mean": scores.apply(interval, axis=1, name="gain_over_mean", style=".2g"),
            "gain over ridge": scores.apply(interval, axis=1, name="gain_over_ridge", style=".2g"),
        }
    )
    return [
        Listing("Held-out Spearman correlations, with 95% intervals", tests[scores["rho"].notna()]),
        "Partial rho is what remains once the covariates, and diagnosis where groups are pooled, are taken "
        "from both sides. A negative rho is no finding: holding out high scores lowers the training mean, "
        "so a model that has learnt nothing scores below zero.",
        Listing(f"Mean absolute error in {study.cohort.scans.target} (as in the paper's Table 3)", losses),
    ]


def _importance_table(study: Study) -> Listing:
    table = study.importance.ranking.table[:_FEATURES_LISTED]
    shown = {
        "feature": table["feature"],
        "LIME": table["importance"],
        "ranks": [
            f"{best} to {worst}" for best, worst in zip(table["best_rank"], table["worst_rank"], strict=True)
        ],
        f"in the top {TOP}": table["top_share"].map("{:.0%}".format),
        "permutation": table.apply(interval, axis=1, name="permutation", style=".2g"),
        "FDR p": table["permutation_fdr_p"],
        "correlation": table["correlation"].round(2),
        "hub": table["feature"].isin(study.importance.hubs),
    }
    return Listing(
        "Importance and its stability; lime_importances.csv has every feature", pd.DataFrame(shown)
    )


def _cohort_tables(study: Study) -> list[Block]:
    described = study.description
    demographics = described.demographics.rename(columns=group_label)
    blocks: list[Block] = [Listing("People at their first scan (as in the paper's Table 1)", demographics)]
    if described.cases:
        shown = _tested(described.differences, "difference", ".2g")
        blocks.append(Listing(f"{group_label(described.cases)} less controls: the median difference", shown))
    shown = _tested(described.correlations, "rho", ".2f")
    shown.insert(1, "among", described.correlations["among"].map(group_label))
    return [*blocks, Listing(f"Each set's mean against {study.cohort.scans.target}", shown)]


def _tested(rows: pd.DataFrame, name: str, style: str) -> pd.DataFrame:
    found = rows.apply(interval, axis=1, name=name, style=style)
    return pd.DataFrame({"features": rows["set"], name: found, "p": rows["p_value"], "FDR p": rows["fdr_p"]})


def count_reasons(reasons: Iterable[str]) -> Listing:
    counts = pd.DataFrame(Counter(reasons).most_common(), columns=["status", "scans"])
    return Listing("Every scan; people.csv says which", counts)


def _statuses(study: Study) -> pd.Series:
    cohort = study.cohort
    status = "excluded: " + pd.Series(cohort.excluded, cohort.scans.records.index)
    status[cohort.rows] = np.where(cohort.modelled, "modelled", "control, for the group statistics")
    return status


def _exclusions(study: Study) -> list[Block]:
    cohort, features, sample = study.cohort, study.cohort.scans.features, study.cohort.sample
    blocks: list[Block] = [count_reasons(_statuses(study)), *cohort.scans.notes, *features.notes]
    if cohort.dropped:
        dropped = pd.Series(cohort.dropped)
        rows = [(reason, len(names), ", ".join(names.index)) for reason, names in dropped.groupby(dropped)]
        blocks.append(
            Listing("Features that were dropped", pd.DataFrame(rows, columns=["why", "count", "features"]))
        )
    if features.measure is not None:
        example = features.sources[sample.names[0]][0]
        blocks.append(f"Regions were read from columns such as '{example}', with the hemispheres joined.")
    elif study.settings.features is None:
        blocks.append(
            "No known regions were found, so every other numeric column is a feature. See `features`."
        )
    if features.sets.keys() - study.settings.feature_sets.keys() and study.settings.stages is None:
        blocks.append(
            "The paper's own list of 22 regions is not available. These stages are a reconstruction from the "
            "Berkeley FreeSurfer lists and the regions that the paper names; `stages` replaces them."
        )
    if empty := [name for name in features.sets if name not in sample.sets]:
        blocks.append(f"Sets left with no feature, and so not modelled: {listed(empty)}.")
    sets = [
        (name, len(columns), ", ".join(sample.names[c] for c in columns))
        for name, columns in sample.sets.items()
    ]
    return [
        *blocks,
        Listing("The sets of features", pd.DataFrame(sets, columns=["set", "count", "features"])),
    ]


def people_columns(scans: Scans) -> pd.DataFrame:
    """Return who each scan is, with the row of the regional table that holds it."""
    people = scans.records[["participant", "group", "target"]].rename(columns={"target": "observed"})
    return people.assign(row=people.index)[["participant", "row", "group", "observed"]]


def study_participants(study: Study) -> ParticipantPages:
    """List every scan with its fate and its held-out predictions, and DVRs made from curves."""
    cohort, scans = study.cohort, study.cohort.scans
    predicted = {
        f"{model}:{name}": values
        for name, validation in reversed(study.validations.items())
        for model, values in validation.predicted.items()
    }
    fold = pd.array(outer_folds(cohort.sample, study.settings).argmax(axis=0) + 1, dtype="Int64")
    results = pd.DataFrame({"fold": fold, **predicted}, cohort.rows[cohort.modelled])
    people = people_columns(scans).assign(status=_statuses(study)).join(results)
    tables = {"people": people}
    if scans.from_curves:
        tables["dvrs"] = people[["participant", "row"]].join(scans.features.values, rsuffix="_dvr")
    shown = people[[name for name in people if ":" not in name or name.endswith(f":{ALL}")]]
    caption = f"Held-out predictions of {scans.target} from all features; people.csv has every set"
    sections = [Section("Scans", [Listing(caption, shown.astype({"fold": object}))])]
    return ParticipantPages("Each scan's prediction or exclusion", study.settings, sections, tables)
