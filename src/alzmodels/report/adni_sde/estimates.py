"""The rows of ``estimates.csv``, and the diagnostics that are logged beside them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.inference.posterior import summarise
from alzmodels.amyloid_calcium.sde.curve import direction, feedback_curve
from alzmodels.report.adni_sde.wording import in_assay_unit, limits
from alzmodels.report.document import ESTIMATE_COLUMNS
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import CohortResults, Study

LIMITS = ESTIMATE_COLUMNS[2:]


def derived_quantities(study: Study, results: CohortResults) -> pd.DataFrame:
    """Return what the noise-free curve does in a person's years and the assay's unit."""
    assay, curve = study.inputs.cohort.assay, feedback_curve(results.fit.model.influx)
    clock, _, _, _, level, span = results.fit.posterior.thinned(1000).T[:6]
    burden = np.array([0.25, 0.9, 1])
    rise_years = (
        np.diff(np.interp(burden[:2], curve.burden(curve.amyloid, assay.biomarker), curve.years)) / clock
    )
    values = assay.from_signal(level[:, None] + direction(assay.biomarker) * span[:, None] * burden)
    quantities = {
        "rise_years": rise_years,
        "change_per_year": np.abs(values[:, 1] - values[:, 0]) / rise_years,
        "plateau": values[:, -1],
    }
    return summarise(np.column_stack(list(quantities.values())), list(quantities))


def _cohort_rows(study: Study, results: CohortResults) -> Iterator[tuple]:
    assay = study.inputs.cohort.assay
    tables = [
        ("cohort", in_assay_unit(results.fit.posterior.summary(), assay, LIMITS)),
        ("cohort", derived_quantities(study, results)),
    ]
    if results.abc:
        tables.append(("abc", in_assay_unit(results.abc.summary.set_index("term"), assay, LIMITS)))
    if not study.inputs.cohort.apoe4_varies:  # it would only repeat the prior
        tables = [(analysis, table.drop("apoe4_shift", errors="ignore")) for analysis, table in tables]
    for analysis, table in tables:
        yield from ((analysis, *row) for row in table[LIMITS].itertuples())
    for rival, gain, se in results.checks.rivals.itertuples(index=False):
        yield "comparison", f"gain:{rival}", gain, gain - 1.96 * se, gain + 1.96 * se
    for row in results.forecast_scores.to_dict("records"):
        yield from (
            ("forecast", f"{score}:{row['forecaster']}", row[score]) for score in ("mae", "rmse", "coverage")
        )
    for _, arm in results.what_if.prevention.query("chosen").iterrows():
        yield from (
            ("treatment", f"{name}:{arm['treatment']}", *limits(arm, name))
            for name in ("chance", "delay_years")
        )
    for treatment, dose, _ in results.what_if.reversal.itertuples(index=False):
        yield "treatment", f"least_dose:{treatment}", dose


def _dynamics_rows(dynamics: Dynamics) -> Iterator[tuple]:
    for parameter, folds in dynamics.folds.groupby("parameter", sort=False):
        for number, value in enumerate(folds["value"]):
            yield "dynamics", f"fold:{parameter}" + f":{number + 1}" * (number > 0), value
    yield "dynamics", "switch_years", dynamics.switch_years
    for row in dynamics.passages.itertuples():
        yield (
            "dynamics",
            f"first_passage:V2_{row.V2:g}",
            row.mean,
            row.mean - 1.96 * row.se,
            row.mean + 1.96 * row.se,
        )
    for axis, species in enumerate(("amyloid", "calcium")):
        for name, value in zip(("mean", "sd", "skewness"), dynamics.law.moments(axis), strict=True):
            yield "dynamics", f"stationary_{name}:{species}", value


def estimates(study: Study, failed_checks: list[str]) -> pd.DataFrame:
    """Return every result. The fit's rows name the checks that failed, as they may travel alone."""
    rows = list(_cohort_rows(study, study.default)) if study.default else []
    if study.paper:
        rows += [("paper", *row) for row in study.paper.posterior.summary()[LIMITS].itertuples()]
    rows += _dynamics_rows(study.dynamics)
    table = pd.DataFrame([dict(zip(ESTIMATE_COLUMNS, row, strict=False)) for row in rows]).dropna(
        subset="estimate"
    )
    if truth := study.inputs.truth:
        planted = in_assay_unit(
            pd.DataFrame({"planted": truth.parameters}), study.inputs.cohort.assay, ["planted"]
        )
        table["planted"] = (
            table["term"].map(planted["planted"]).where(table["analysis"].isin(["cohort", "abc"]))
        )
    table["failed_checks"] = np.where(table["analysis"] == "dynamics", "", "; ".join(failed_checks))
    return table.reset_index(drop=True)


def metrics(study: Study) -> dict[str, float]:
    posterior, cohort = study.posterior, study.inputs.cohort
    return {
        "people": len(cohort.first_visits),
        "visits": len(cohort.visits),
        "max_r_hat": float(posterior.r_hat.max()),
        "min_effective_draws": float(posterior.effective_draws.min()),
        "divergences": posterior.divergences,
    }
