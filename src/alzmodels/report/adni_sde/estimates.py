"""The rows of ``estimates.csv``, and the diagnostics that are logged beside them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.cohort_fit import CohortFit
from alzmodels.amyloid_calcium.inference.posterior import summarise
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.report.adni_sde.wording import SDE_TERMS, in_assay_unit, limits
from alzmodels.report.document import ESTIMATE_COLUMNS
from alzmodels.studies.adni_sde.dynamics import Dynamics
from alzmodels.studies.adni_sde.study import CohortResults, NewPeople, Study

LIMITS = ESTIMATE_COLUMNS[2:]


def derived_quantities(fit: CohortFit, assay: Assay) -> pd.DataFrame:
    """Return what the noise-free feedback course does in a person's years and the assay's unit."""
    curve, burden = feedback_curve(fit.model.influx), np.array([0.25, 0.9, 1])
    clock, level, span = (fit.sde.posterior[name] for name in ("clock", "level", "span"))
    rise_years = np.diff(np.interp(burden[:2], curve.burden(curve.amyloid, assay.link), curve.years)) / clock
    values = assay.from_signal(level[:, None] + assay.direction * span[:, None] * burden)
    quantities = {
        "rise_years": rise_years,
        "change_per_year": np.abs(values[:, 1] - values[:, 0]) / rise_years,
        "plateau": values[:, -1],
    }
    return summarise(np.column_stack(list(quantities.values())), list(quantities))


def parameters(fit: CohortFit, with_apoe4: bool = True) -> pd.DataFrame:
    """Return the summary of the fit in use, and of the feedback course's own parameters."""
    table = fit.summary()
    if fit.feedback:
        table = pd.concat([table, fit.feedback.posterior.summary().loc[SDE_TERMS]])
    return table if with_apoe4 else table.drop("apoe4_shift")


def _fit_rows(fit: CohortFit, assay: Assay, with_apoe4: bool) -> Iterator[tuple]:
    table = in_assay_unit(parameters(fit, with_apoe4), assay, LIMITS)[LIMITS]
    yield from (("cohort", *row) for row in pd.concat([table, derived_quantities(fit, assay)]).itertuples())
    for covariate in fit.model.design.covariates if fit.model.design and with_apoe4 else ():
        if covariate.is_apoe4:
            yield "cohort", f"onset:{covariate.term}", *table.loc["apoe4_shift"]


def _cohort_rows(study: Study, results: CohortResults) -> Iterator[tuple]:
    assay, with_apoe4, timeline = (
        study.inputs.cohort.assay,
        study.inputs.cohort.apoe4_varies,
        results.timeline,
    )
    yield from _fit_rows(results.fit, assay, with_apoe4)
    if feedback := results.fit.feedback:  # its own view of the parameters that the two courses share
        shared = ["level", "offset_sd", "noise_sd", "never_share", "speed_sd", *["apoe4_shift"] * with_apoe4]
        table = in_assay_unit(feedback.posterior.summary().filter(shared, axis=0), assay, LIMITS)[LIMITS]
        yield from (("feedback", *row) for row in table.itertuples())
    if timeline.datable:
        for _, row in timeline.levels.iterrows():
            if row["level"] != timeline.threshold:
                yield "course", f"years_to:{row['level']:g}", *limits(row, "years")
            yield "course", f"rate_at:{row['level']:g}", *limits(row, "rate")
        for _, row in timeline.onsets.iterrows():
            genotype = "" if np.isnan(row["alleles"]) else f":apoe4_{row['alleles']:.0f}"
            yield "course", f"positivity_age{genotype}", *limits(row, "age")
    if results.abc:
        table = in_assay_unit(results.abc.summary.set_index("term"), assay, LIMITS)
        yield from (("abc", *row) for row in table.drop([] if with_apoe4 else "apoe4_shift").itertuples())
    yield "comparison", "feedback_in_use", float(results.fit.model.shape == "feedback")
    for rival, gain, se in results.checks.rivals[["rival", "gain", "se"]].itertuples(index=False):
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


def _rows(study: Study | NewPeople) -> Iterator[tuple]:
    if isinstance(study, NewPeople):
        yield "new_people", "placed", len(study.placement.people)
        return
    if study.default:
        yield from _cohort_rows(study, study.default)
    if study.paper:
        yield from (("paper", *row) for row in study.paper.posterior.summary()[LIMITS].itertuples())
    yield from _dynamics_rows(study.dynamics)


def estimates(study: Study | NewPeople, failed_checks: list[str]) -> pd.DataFrame:
    """Return every result. Rows may travel alone, so each says what it rests on and which checks failed."""
    rows = [dict(zip(ESTIMATE_COLUMNS, row, strict=False)) for row in _rows(study)]
    table = (
        pd.DataFrame(rows, columns=ESTIMATE_COLUMNS)
        .replace([np.inf, -np.inf], np.nan)
        .dropna(subset="estimate")
    )
    if isinstance(study, Study) and study.default:
        of_sde = table["term"].isin([*SDE_TERMS, "rise_years", "change_per_year", "plateau"])
        of_sde |= table["analysis"].isin(["feedback", "abc", "treatment"])
        sde = (
            "feedback (predicts worse than the free curve)"
            if study.default.fit.feedback_standing == "worse"
            else "feedback"
        )
        curve = pd.Series(np.where(of_sde, sde, study.default.fit.model.shape), table.index)
        table["curve"] = curve.mask(table["analysis"].isin(["dynamics", "comparison"]))
    if truth := study.inputs.truth:
        planted = in_assay_unit(
            pd.DataFrame({"planted": truth.parameters}), study.inputs.cohort.assay, ["planted"]
        )
        table["planted"] = (
            table["term"].map(planted["planted"]).where(table["analysis"].isin(["cohort", "feedback", "abc"]))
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


def headline(table: pd.DataFrame) -> dict[str, float]:
    """Return the few estimates by which runs are compared."""
    own = table[~table["analysis"].isin(["feedback", "abc"])].set_index("term")["estimate"]
    rates = own[own.index.str.startswith("rate_at:")]
    names = {
        "apoe4_shift": "apoe4_shift",
        "never_share": "never_share",
        "mae:model": "forecast_error",
        "clock": "clock",
        "k1": "k1",
    }
    found = {"rate_at_positivity": rates.iloc[0]} if len(rates) else {}
    return found | {name: own[term] for term, name in names.items() if term in own}
