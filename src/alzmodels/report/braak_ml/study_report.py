"""The group report of a study."""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from alzmodels.braak.explanation.importance import TOP
from alzmodels.braak.learning.models import COVARIATES, GLOBAL, MODELS, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.demographics import WITHHELD
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.braak_ml.findings import detectable, findings
from alzmodels.report.braak_ml.methods import methods
from alzmodels.report.braak_ml.participants import statuses
from alzmodels.report.braak_ml.score_tables import score_tables, site_tables
from alzmodels.report.braak_ml.verdicts import verdicts
from alzmodels.report.braak_ml.wording import (
    MODELS_IN_PROSE,
    PAPER,
    Words,
    capital,
    group_label,
    interval,
    rho,
)
from alzmodels.report.document import Block, Listing, Picture, Report, Section
from alzmodels.report.numbers import decimals_for, listed, number, p_value
from alzmodels.studies.braak_ml.study import Study
from alzmodels.synthetic.braak_study import Truth

_FEATURES_LISTED = 15


def study_report(
    study: Study,
    estimates: pd.DataFrame,
    cohort: Sequence[Picture],
    prediction: Sequence[Picture],
    importance: Sequence[Picture],
) -> Report:
    """Assemble the report round the three lists of figures that `figures` draws."""
    ranking, sample, words = study.importance.ranking, study.cohort.sample, Words(study.cohort.scans)
    choices = [
        {"set": name, "fold": fold, **chosen}
        for name, validation in study.validations.items()
        for fold, chosen in enumerate(validation.choices, start=1)
    ]
    tables = {"scores": study.scores, "lime_importances": ranking.table, "tuning": pd.DataFrame(choices)}
    tables["hubs"] = study.hubs.regions
    if study.other_sites and len(study.other_sites.sites):
        tables["sites"] = study.other_sites.sites
    column, _ = words.accuracy
    features = counted(len(sample.names), "feature")
    parts, aside = (
        ("regions", "") if words.are_regions else ("measures", " Each measure stands for a region.")
    )
    return Report(
        title=f"Does {words.subject} predict {words.outcome}, and which {parts} matter?",
        subtitle=f"{features} of {sample.people:,} people, analysed after {PAPER}.{aside}",
        settings=study.settings,
        findings=findings(study),
        caveat=detectable(study),
        verdicts=list(verdicts(study)),
        sections=[
            *([_planted(study, study.truth, words)] if study.truth else []),
            Section("Prediction", [*prediction, *score_tables(study.scores, words)]),
            Section(
                "Which regions matter",
                [*_hub_tables(study, words), *importance, _importance_table(study, words)],
            ),
            *([Section("Other sites", site_tables(study.other_sites, words))] if study.other_sites else []),
            Section("The cohort", [*_cohort_tables(study, words), *cohort]),
            Section("Features and exclusions", _exclusions(study, words)),
            Section("Methods", list(methods(study))),
        ],
        estimates=estimates,
        inputs=study.cohort.scans.inputs,
        metrics={
            "people": sample.people,
            "hubs": len(study.importance.hubs),
            "lime_rank_agreement": ranking.agreement,
            "lime_zero_share": ranking.zero_share,
        },
        headline={
            f"{column}_covariates": study.score(COVARIATES)[column],
            f"{column}_global": study.score(GLOBAL)[column],
            f"{column}_regions": study.score(REGIONS)[column],
            "network_rho": study.score("ann_paper" if study.settings.method == "paper" else "ann")["rho"],
            "hub_sets": study.hubs.named["set"].nunique(),
        },
        tables=tables,
    )


def _planted(study: Study, truth: Truth, words: Words) -> Section:
    ranked, differences = list(study.importance.ranking.table["feature"]), study.description.differences
    rows = [
        (
            f"Rank correlation of {MODELS_IN_PROSE[model]}",
            f"{truth.best_rho:.2f} at best",
            rho(study.score(model)),
        )
        for model in MODELS
    ]
    for name in filter(ranked.__contains__, truth.regions):
        hub = "a hub" if name in study.importance.hubs else "not named"
        rows.append(
            (words.feature(name), "a hub", f"{hub}; LIME ranks it {ranked.index(name) + 1} of {len(ranked)}")
        )
    if len(differences):
        found = interval(differences.set_index("set").loc[ALL], "difference", ".2f")
        rows.append(("DVR in MCI less that in controls", f"{truth.mci_shift_dvr:.2f}", found))
    story = (
        f"These people are simulated. Within MCI, three regions explain {truth.r_squared:.0%} of the "
        "variance of the MMSE; all regions correlate at 0.5, and site and age shift them. The planted "
        "regions are not the paper's finding. At the paper's size, a study can seldom tell them from the "
        "global level."
    )
    table = pd.DataFrame(rows, columns=["Quantity", "Planted", "Recovered"])
    return Section(
        "Planted against recovered",
        [story, Listing("What was planted, and what the default method found", table)],
    )


def _hub_tables(study: Study, words: Words) -> list[Block]:
    named, stages, effect = study.hubs.named, study.hubs.stages, f"Effect on {words.unit} per SD"
    blocks: list[Block] = [
        "Regions rise and fall together, so most of them follow the outcome if any does. A hub is a region "
        "that tells more than the covariates and the global level (the mean of all regions) already do. "
        "Where the data cannot tell neighbours apart, they are named as one set. A hub need not be a "
        "cause. " + detectable(study)
    ]
    if len(named):
        shown = {
            "Region": named["feature"].map(words.feature),
            "Set": named["set"],
            "Probability that it matters": named["probability"].map(
                lambda chance: f"{min(chance, 0.99):.0%}"
            ),
            effect: named.apply(interval, axis=1, name="effect"),
            "Corrected p of the set": named["p_value"].map(p_value),
        }
        caption = "The hubs. An effect that was picked for being large tends to be overstated"
        blocks.append(Listing(caption, pd.DataFrame(shown)))
    if len(stages):
        shown = {
            "Features": stages["set"].map(words.features),
            effect: stages.apply(interval, axis=1, name="effect"),
            "Corrected p": stages["p_value"].map(p_value),
            "Matters": stages["matters"],
        }
        blocks.append(Listing("Each set's mean, beyond the global level", pd.DataFrame(shown)))
    return blocks


def _importance_table(study: Study, words: Words) -> Listing:
    table = study.importance.ranking.table[:_FEATURES_LISTED]
    shown = {
        "Feature": table["feature"].map(words.feature),
        "Importance by LIME": table["importance"].map(number),
        "Its ranks": table["best_rank"].astype(str) + " to " + table["worst_rank"].astype(str),
        f"In the top {TOP}": table["top_share"].map("{:.0%}".format),
        "Rise in error when shuffled": table.apply(
            interval, axis=1, name="permutation", style=decimals_for(table["permutation_upper"].abs().max())
        ),
        "Correlation with the outcome": table["correlation"].map("{:.2f}".format),
    }
    return Listing(
        "What the default network leans on, and how steadily; lime_importances.csv has every feature",
        pd.DataFrame(shown),
    )


def _cohort_tables(study: Study, words: Words) -> list[Block]:
    described = study.description
    measures = described.demographics["measure"].str.replace(
        r"\b(cn|mci|ad)\b", lambda found: found[0].upper(), regex=True
    )
    people = described.demographics.assign(measure=measures.map(capital))
    if "p" in people:
        people["p"] = people["p"].map(p_value)
    people = people.rename(columns=lambda name: name if name == "p" else capital(group_label(name)))
    blocks: list[Block] = [Listing("People at their first scan, after the paper's Table 1", people)]
    if people.eq(WITHHELD).any(axis=None) or people["Measure"].str.contains(WITHHELD).any():
        blocks.append(
            f"A value is withheld where it would describe, or let one work out, fewer than {SMALLEST_GROUP} "
            "people."
        )
    for rows, kind in (
        (described.differences, "the mean difference, at the same covariates"),
        (
            described.paper_differences,
            "the median difference as published, which shrinks if site or age differ",
        ),
    ):
        if len(rows):
            shown = _tested(rows, "difference", "Difference", None, words)
            blocks.append(
                Listing(f"{capital(group_label(str(described.cases)))} less controls: {kind}", shown)
            )
    shown = _tested(described.correlations, "rho", "Rank correlation", ".2f", words)
    shown.insert(1, "Among", described.correlations["among"].map(group_label))
    return [*blocks, Listing(f"Each set's mean against {words.outcome}", shown)]


def _tested(rows: pd.DataFrame, name: str, title: str, style: str | None, words: Words) -> pd.DataFrame:
    found = rows.apply(interval, axis=1, name=name, style=style).replace("", "cannot be estimated")
    tests = {
        "p": rows["p_value"].map(p_value),
        "Corrected p": rows["fdr_p"].where(rows["p_value"].notna()).map(p_value),
    }
    return pd.DataFrame({"Features": rows["set"].map(words.features), title: found, **tests})


def count_reasons(reasons: Iterable[str]) -> Listing:
    counts = pd.DataFrame(Counter(map(capital, reasons)).most_common(), columns=["Status", "Scans"])
    return Listing("Every scan; the participant pages say which", counts)


def _exclusions(study: Study, words: Words) -> list[Block]:
    cohort, features, sample = study.cohort, study.cohort.scans.features, study.cohort.sample
    blocks: list[Block] = [count_reasons(statuses(study)), *cohort.scans.notes, *features.notes]
    if cohort.dropped:
        dropped = pd.Series(cohort.dropped)
        rows = [
            (reason, len(names), ", ".join(map(words.feature, names.index)))
            for reason, names in dropped.groupby(dropped)
        ]
        blocks.append(
            Listing("Features that were dropped", pd.DataFrame(rows, columns=["Why", "Count", "Features"]))
        )
    if features.measure is not None:
        example = features.sources[sample.names[0]][0]
        blocks.append(f"Regions were read from columns such as '{example}'.")
    if (
        features.sets.keys() - {*study.settings.feature_sets, *features.families}
        and study.settings.stages is None
    ):
        blocks.append(
            "The paper's own list of 22 regions is not available. These stages are a reconstruction from the "
            "Berkeley FreeSurfer lists and the regions that the paper names. The setting 'stages' "
            "replaces them."
        )
    if empty := [name for name in features.sets if name not in sample.sets]:
        blocks.append(f"Sets left with no feature, and so not modelled: {listed(empty)}.")
    sets = [
        (words.features(name), len(columns), ", ".join(words.feature(sample.names[c]) for c in columns))
        for name, columns in sample.sets.items()
        if name != ALL or len(sample.sets) == 1
    ]
    return [
        *blocks,
        Listing("The sets of features", pd.DataFrame(sets, columns=["Set", "Count", "Features"])),
    ]
