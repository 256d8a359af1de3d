"""The rows of ``estimates.csv``."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from alzmodels.braak.evaluation.validation import PAPER_MODELS
from alzmodels.braak.explanation.importance import Ranking
from alzmodels.studies.braak_ml.study import Study

Row = dict[str, Any]

_SCORES = ("rho", "mae", "partial_rho", "gain_over_mean", "gain_over_ridge")
_TESTS = ("p_value", "fdr_p", "permutation_p", "published_p", "predicts")


def estimate_row(analysis: str, term: str, row: pd.Series, name: str) -> Row:
    bounds = {"lower": row.get(f"{name}_lower"), "upper": row.get(f"{name}_upper")}
    return {"analysis": analysis, "term": term, "estimate": row[name], **bounds, "method": "default"}


def estimates(study: Study) -> pd.DataFrame:
    """With ``method=paper``, the plain names are the paper's results, and ``*_default`` the default's."""
    importance, described = study.importance, study.description
    rows = [*_model_rows(study)]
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
    for _, row in described.differences.iterrows():
        rows.append(estimate_row("groups", f"difference:{row['set']}", row, "difference") | _tests(row))
    for _, row in described.correlations.iterrows():
        rows.append(
            estimate_row(f"correlation_{row['among']}", f"rho:{row['set']}", row, "rho") | _tests(row)
        )
    return pd.DataFrame(rows)


def _tests(row: pd.Series) -> Row:
    return {name: row[name] for name in _TESTS if name in row}


def _model_rows(study: Study) -> Iterator[Row]:
    renamed = {}
    if study.settings.method == "paper":
        renamed = PAPER_MODELS | {name: f"{name}_default" for name in PAPER_MODELS.values()}
    for _, score in study.scores.iterrows():
        analysis = renamed.get(score["model"], score["model"])
        method = {"method": "paper"} if score["model"] in PAPER_MODELS else {}
        for name in (*_SCORES, "training_mae"):
            if pd.notna(score[name]):
                row = estimate_row(analysis, f"{name}:{score['set']}", score, name) | method
                yield row | (_tests(score) if name == "rho" else {})


def _lime_rows(analysis: str, ranking: Ranking, study: Study) -> Iterator[Row]:
    for _, row in ranking.table.iterrows():
        yield estimate_row(analysis, row["feature"], row, "importance") | {
            **row[["lower", "upper", "top_share"]],
            "columns": " + ".join(study.cohort.scans.features.sources[row["feature"]]),
        }
