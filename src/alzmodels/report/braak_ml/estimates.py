"""The rows of ``estimates.csv``."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from alzmodels.braak.evaluation.validation import PAPER_MODELS
from alzmodels.braak.explanation.hubs import Hubs
from alzmodels.braak.explanation.importance import Ranking
from alzmodels.braak.options import ALL
from alzmodels.studies.braak_ml.study import Study

Row = dict[str, Any]

_SCORES = (
    *("rho", "mae", "partial_rho", "gain_over_mean", "gain_over_ridge", "training_mae"),
    *("r2", "auc", "rmse", "r2_gain", "auc_gain", "calibration_slope", "calibration_offset"),
)
_TESTS = ("p_value", "fdr_p", "permutation_p", "published_p", "predicts")


def estimate_row(analysis: str, term: str, row: pd.Series, name: str) -> Row:
    bounds = {"lower": row.get(f"{name}_lower"), "upper": row.get(f"{name}_upper")}
    return {"analysis": analysis, "term": term, "estimate": row[name], **bounds, "method": "default"}


def estimates(study: Study) -> pd.DataFrame:
    """With ``method=paper``, the plain names are the paper's results, and ``*_default`` the default's."""
    importance, described = study.importance, study.description
    rows = [*_model_rows(study), *_hub_rows(study.hubs)]
    if importance.paper_ranking:
        rows += [row | {"method": "paper"} for row in _lime_rows("lime", importance.paper_ranking, study)]
    name = "lime_default" if importance.paper_ranking else "lime"
    rows += [
        row | {"hub": row["term"] in importance.hubs} for row in _lime_rows(name, importance.ranking, study)
    ]
    for _, row in importance.ranking.table.iterrows():
        rows.append(
            estimate_row("permutation", row["feature"], row, "permutation")
            | {"fdr_p": row["permutation_fdr_p"]}
        )
    published = described.paper_differences
    for name, method, differences in (
        ("groups", "paper", published),
        ("groups_default" if len(published) else "groups", "default", described.differences),
    ):
        for _, row in differences.iterrows():
            if pd.notna(row["difference"]):
                found = estimate_row(name, f"difference:{row['set']}", row, "difference")
                rows.append(found | _tests(row) | {"method": method})
    for _, row in described.correlations.iterrows():
        rows.append(
            estimate_row(f"correlation_{row['among']}", f"rho:{row['set']}", row, "rho") | _tests(row)
        )
    table = pd.DataFrame(rows)
    return table.astype({"set": "Int64"}) if "set" in table else table


def _tests(row: pd.Series) -> Row:
    return {name: row[name] for name in _TESTS if name in row}


def _model_rows(study: Study) -> Iterator[Row]:
    renamed = {}
    if study.settings.method == "paper":
        renamed = PAPER_MODELS | {name: f"{name}_default" for name in PAPER_MODELS.values()}
    for _, score in study.scores.iterrows():
        analysis = renamed.get(score["model"], score["model"])
        method = {"method": "paper"} if score["model"] in PAPER_MODELS else {}
        yield from (row | method for row in score_rows(analysis, score))
    for _, score in study.other_sites.scores.iterrows() if study.other_sites else ():
        yield from score_rows(f"{score['model']}_other_sites", score)


def score_rows(analysis: str, score: pd.Series) -> Iterator[Row]:
    """Yield a row for each score that a model has."""
    for name in _SCORES:
        if pd.notna(score.get(name)):
            row = estimate_row(analysis, f"{name}:{score.get('set', ALL)}", score, name)
            yield row | (
                _tests(score) if name == "rho" else {"adds": score["adds"]} if name == "r2_gain" else {}
            )


def _hub_rows(hubs: Hubs) -> Iterator[Row]:
    for _, row in hubs.named.iterrows():
        about = {"set": row["set"], "direction": _direction(row), "p_value": row["p_value"]}
        yield estimate_row("hub", row["feature"], row, "probability") | about
        yield estimate_row("hub_effect", row["feature"], row, "effect")
    for _, row in hubs.stages.iterrows():
        about = {"direction": _direction(row), "p_value": row["p_value"], "matters": row["matters"]}
        yield estimate_row("stage", f"effect:{row['set']}", row, "effect") | about
    found = pd.Series(
        {
            "p_any_hub": hubs.p_value,
            "detectable_effect": hubs.detectable_effect,
            "detectable_share": hubs.detectable_share,
        }
    )
    yield from (estimate_row("beyond_global", str(term), found, str(term)) for term in found.dropna().index)


def _direction(row: pd.Series) -> str:
    return "negative" if row["z"] < 0 else "positive"


def _lime_rows(analysis: str, ranking: Ranking, study: Study) -> Iterator[Row]:
    for _, row in ranking.table.iterrows():
        yield estimate_row(analysis, row["feature"], row, "importance") | {
            **row[["lower", "upper", "top_share"]],
            "columns": " + ".join(study.cohort.scans.features.sources[row["feature"]]),
        }
