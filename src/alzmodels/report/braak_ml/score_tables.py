"""The report's tables of how well the outcome is predicted."""

import pandas as pd

from alzmodels.braak.evaluation.sites import SiteValidation
from alzmodels.braak.evaluation.validation import PAPER_MODELS
from alzmodels.braak.learning.models import BASELINE, COVARIATES, MODELS, REGIONS
from alzmodels.braak.options import ALL
from alzmodels.braak.preparation.harmonise import MIN_CALIBRATION_PEOPLE
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.braak_ml.wording import MODEL_NAMES, Words, interval
from alzmodels.report.document import Block, Listing
from alzmodels.report.numbers import p_value


def _intervals(rows: pd.DataFrame, columns: dict[str, tuple[str, str | None]]) -> dict[str, list[str]]:
    cells = {title: [interval(row, *shown) for _, row in rows.iterrows()] for title, shown in columns.items()}
    return {title: column for title, column in cells.items() if any(column)}


def ladder_table(caption: str, scores: pd.DataFrame, words: Words) -> Listing:
    """Tabulate one set's rungs, with those of the scores that it has."""
    column, name = words.accuracy
    rows = scores[scores["model"].ne(BASELINE) | (COVARIATES not in scores["model"].to_numpy())]
    shown = {name: (column, ".2f"), "Gain over the best step before": (f"{column}_gain", "+z.3f")}
    shown_too = {
        "Root mean square error": ("rmse", None),
        "Calibration slope": ("calibration_slope", ".2f"),
        "Observed less predicted": ("calibration_offset", "+z.2f"),
    }
    table = {"Prediction from": list(rows["model"].map(MODEL_NAMES))} | _intervals(rows, shown | shown_too)
    return Listing(caption, pd.DataFrame(table))


def _set_table(caption: str, rows: pd.DataFrame, words: Words) -> Listing:
    shown = {
        "Mean absolute error": ("mae", None),
        "Rank correlation": ("rho", ".2f"),
        "Given the covariates": ("partial_rho", ".2f"),
    }
    tests = {"fdr_p": "Corrected p", "permutation_p": "Permutation p", "published_p": "p as published"}
    rows = rows.dropna(axis=1, how="all")
    table = {"Features": list(rows["set"].map(words.features)), "Model": list(rows["model"].map(MODEL_NAMES))}
    table |= _intervals(rows, shown)
    table |= {title: list(rows[test].map(p_value)) for test, title in tests.items() if test in rows}
    if "fdr_p" in rows:
        table["Predicts"] = list(rows["predicts"])
    return Listing(caption, pd.DataFrame(table))


def score_tables(scores: pd.DataFrame, words: Words) -> list[Block]:
    column, _ = words.accuracy
    by_set = {
        "Each set of features by itself, after the paper's Table 3": scores[scores["model"].isin(MODELS)],
        "The same, by the published recipe": scores[scores["model"].isin(PAPER_MODELS)],
    }
    reading = (
        "AUC is the chance that a case gets a higher prediction than a non-case; 0.5 is a guess. "
        if column == "auc"
        else "R² is the share of variance that is predicted; below zero, the average does better. "
    )
    return [
        ladder_table(
            "Held-out accuracy from all features, with 95% intervals", scores[scores["set"].eq(ALL)], words
        ),
        reading
        + "A calibration slope below 1 means that predictions are too extreme, and above 1 too timid.",
        *(_set_table(caption, rows, words) for caption, rows in by_set.items() if len(rows)),
        "The rank correlation is Spearman's, between the outcome and the scan's part of the prediction. A "
        "model predicts if it is positive both by itself and given the covariates, after correction for "
        "all these tests. A negative value is no finding: a model that has learnt nothing scores below "
        "zero in cross-validation.",
    ]


def site_tables(found: SiteValidation, words: Words) -> list[Block]:
    column, name = words.accuracy
    blocks: list[Block] = [
        "Each site was predicted by models trained on the other sites, and calibrated from its own scans "
        f"without their outcomes, as a new site would be. Sites of fewer than {MIN_CALIBRATION_PEOPLE} "
        "people only train. The intervals are for these sites: a further one may do better or worse.",
        ladder_table("Accuracy at a site that was left out, with 95% intervals", found.scores, words),
    ]
    if len(found.sites):
        rows = found.sites[found.sites["model"].eq(REGIONS)]
        shown = {name: (column, ".2f"), "Root mean square error": ("rmse", None)}
        table = pd.DataFrame(
            {"Site": list(rows["site"]), "People": list(rows["people"])} | _intervals(rows, shown)
        )
        caption = "The linear model, site by site"
        if column == "r2":
            caption += ". R² falls far below zero where a site's people are much alike, and unlike the others"
        blocks.append(Listing(caption, table))
    if words.scans.classes:
        blocks.append(
            f"A site with fewer than {SMALLEST_GROUP} people of either outcome is not shown by itself."
        )
    return blocks
