"""Group-level figures of the fit. None shows a single person's values."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from alzmodels.amyloid_calcium.assays import Assay
from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.inference.priors import cohort_priors, paper_priors
from alzmodels.amyloid_calcium.paper.fit import FIGURE_5_STARTS, FIGURE_5_YEARS, PUBLISHED, PaperFit
from alzmodels.amyloid_calcium.sde.curve import direction, feedback_curve
from alzmodels.report.adni_sde.wording import TREATMENTS, parameter_label
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, PALETTE, SKY, VERMILION, finish, house_style
from alzmodels.studies.adni_sde.study import CohortResults, Study

_PEOPLE_PER_BIN = 10
_MARKERS = "osD^v"


@house_style()
def fit_figures(study: Study) -> list[Picture]:
    if study.default:
        return [draw(study, study.default) for draw in (_course, _posterior, _treatment)]
    return [_paper(study, study.paper)] if study.paper else []


def _band(
    axis: Axes, x: np.ndarray, limits: np.ndarray, colour: str = BLUE, label: str | None = None
) -> None:
    axis.fill_between(x, limits[1], limits[2], color=colour, alpha=0.25, lw=0)
    axis.plot(x, limits[0], color=colour, label=label)


def _binned_means(x: np.ndarray, y: np.ndarray, bins: int) -> np.ndarray:
    """Return the means of x and y in equally filled bins of x."""
    groups = np.array_split(np.argsort(x, kind="stable"), bins)
    return np.array([(x[rows].mean(), y[rows].mean()) for rows in groups]).T


def _course(study: Study, results: CohortResults) -> Picture:
    cohort, assay = study.inputs.cohort, study.inputs.cohort.assay
    label = f"{assay.name} ({assay.unit})"
    figure = Figure(figsize=(9, 5.2))
    (amyloid, calcium, clock), (spread, by_age, by_level) = figure.subplots(2, 3)
    curve, thetas = feedback_curve(results.fit.model.influx), results.fit.posterior.thinned(400)
    years = np.linspace(-50, 30, 161)
    model_years = thetas[:, :1] * years
    burden = curve.burden(np.interp(model_years, curve.years, curve.amyloid), assay.biomarker)
    _band(
        amyloid,
        years,
        interval(assay.from_signal(thetas[:, 4:5] + direction(assay.biomarker) * thetas[:, 5:6] * burden)),
    )
    amyloid.axhline(study.settings.threshold or assay.threshold, color=GREY, ls=":", label="positivity")
    amyloid.set(xlabel="Years from the midpoint", ylabel=label, title="The course, without noise")
    amyloid.legend()
    _band(
        calcium, years, interval(np.interp(model_years, curve.years, curve.calcium) / curve.healthy[1]), GREEN
    )
    calcium.set(
        xlabel="Years from the midpoint",
        ylabel="Calcium (fold over health)",
        title="Model-implied, not measured",
    )
    _clock(clock, study, results)

    person, ages = cohort.person_number, cohort.visits["age"].to_numpy()
    first = np.flatnonzero(np.diff(person, prepend=-1))
    last = np.r_[first[1:], person.size] - 1
    followed = ages[last] - ages[first] > 0.1
    begin, end = first[followed], last[followed]
    bins = int(np.clip(begin.size // _PEOPLE_PER_BIN, 2, 10))
    values = assay.from_signal(np.vstack([cohort.signal, results.checks.replicates]))
    # Means of neighbouring ranks, because a quantile can be one person's value.
    shares = (np.arange(first.size) + 0.5) / first.size
    rates = (values[:, end] - values[:, begin]) / (ages[end] - ages[begin])
    panels: dict[Axes, list[Any]] = {
        spread: [_binned_means(shares, np.sort(row[first]), 2 * bins - 1) for row in values],
        by_age: [_binned_means(ages[first], row[first], bins) for row in values],
        by_level: [
            _binned_means((row[begin] + row[end]) / 2, rate, bins)
            for row, rate in zip(values, rates, strict=True)
        ],
    }
    for axis, (observed, *replicates) in panels.items():
        axis.plot(*np.transpose(replicates, (1, 2, 0)), color=SKY, lw=0.6, alpha=0.7)[0].set_label(
            "simulated cohorts"
        )
        axis.plot(*observed, "o", color="black", ms=3.5, label="this cohort")
    spread.set(xlabel="Quantile of first visits", ylabel=label, title="Predictive check: distribution")
    by_age.set(xlabel="Age at the first visit (years)", ylabel=label, title="Predictive check: age")
    by_level.set(xlabel=label, ylabel=f"Change ({assay.unit} a year)", title="Predictive check: rate")
    spread.legend()
    caption = (
        "The fitted course. Top: the curve and the calcium that the equations imply, with 95% bands, and "
        "the clock. Bottom: group means of this cohort against twenty cohorts simulated from the fitted "
        "SDE."
    )
    return finish(figure, "course", caption, study.settings)


def _clock(axis: Axes, study: Study, results: CohortResults) -> None:
    priors = cohort_priors(study.inputs.cohort.biomarker)
    prior, draws = priors.by_name["clock"], results.fit.posterior.pooled[:, 0]
    edges = np.linspace(0, max(40, 1.2 * draws.max()), 81)
    axis.hist(draws, list(edges), density=True, color=BLUE, label="NUTS")
    if results.abc:
        abc = priors.values_by_rank(results.abc.posterior.resampled(2000))[:, 0]
        axis.hist(abc, list(edges[::2]), density=True, histtype="step", color=GREEN, label="ABC")
    x = edges[1:]
    density = np.exp(-(((np.log(x) - prior.centre) / prior.scale) ** 2) / 2) / (
        x * prior.scale * np.sqrt(2 * np.pi)
    )
    axis.plot(x, density, "--", color=GREY, label="prior")
    if truth := study.inputs.truth:
        axis.axvline(truth.parameters["clock"], color=VERMILION, label="planted")
    axis.set(xlabel="Clock (model years a year)", ylabel="Density", title="The clock")
    axis.legend()


def _shown(name: str, values: np.ndarray, assay: Assay) -> np.ndarray:
    return assay.from_signal(values) if name == "level" else values


def _posterior(study: Study, results: CohortResults) -> Picture:
    posterior, assay, truth = results.fit.posterior, study.inputs.cohort.assay, study.inputs.truth
    figure = Figure(figsize=(9, 4.6))
    for number, (name, axis) in enumerate(zip(posterior.names, figure.subplots(3, 3).flat, strict=True)):
        chains = _shown(name, posterior.draws[..., number], assay)
        edges = np.linspace(np.quantile(chains, 0.001), np.quantile(chains, 0.999), 21)
        for chain in chains[:8]:
            axis.stairs(np.histogram(chain, edges)[0], edges, lw=0.8, color=BLUE, alpha=0.7)
        if truth:
            axis.axvline(_shown(name, np.array(truth.parameters[name]), assay).item(), color=VERMILION)
        axis.set(xlabel=parameter_label(name, assay), ylabel="Draws")
        axis.locator_params(nbins=4)
    caption = "The posterior of each population parameter, one outline for each chain."
    return finish(
        figure, "posterior", caption + " Vertical lines are the planted values." * bool(truth), study.settings
    )


def _treatment(study: Study, results: CohortResults) -> Picture:
    figure, options, table = Figure(figsize=(9, 2.9)), study.settings.treatment, results.what_if.prevention
    axes = figure.subplots(1, 2)
    labels = {
        "chance": f"Chance of switching by age {options.age + options.years:g}",
        "delay_years": "Mean delay (years)",
    }
    for axis, (name, label) in zip(axes, labels.items(), strict=True):
        for treatment, colour, marker in zip(list(TREATMENTS)[1:], PALETTE, _MARKERS, strict=False):
            rows = table[table["treatment"].isin(["none", treatment])]
            axis.fill_between(
                100 * rows["dose"],
                rows[f"{name}_lower"],
                rows[f"{name}_upper"],
                color=colour,
                alpha=0.15,
                lw=0,
            )
            axis.plot(
                100 * rows["dose"],
                rows[name],
                marker=marker,
                ms=3.5,
                color=colour,
                label=TREATMENTS[treatment],
            )
        axis.set(xlabel="Dose (% change)", ylabel=label, title="Predicted by the model")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
    caption = (
        f"The model's predictions for people treated from age {options.age:g} who have not yet switched, "
        "with 95% bands."
    )
    return finish(figure, "treatment", caption, study.settings)


def _paper(study: Study, fit: PaperFit) -> Picture:
    figure = Figure(figsize=(9, 3.2))
    amyloid, calcium, rates = figure.subplots(1, 3)
    for number, (start, colour) in enumerate(zip(FIGURE_5_STARTS, PALETTE, strict=False)):
        _band(amyloid, 57 + FIGURE_5_YEARS, fit.figure_5[:, 0, number], colour, f"from {start:g} nM")
        _band(calcium, 57 + FIGURE_5_YEARS[1:], fit.figure_5[:, 1, number, 1:] * 1e-9, colour)
    amyloid.set(xlabel="Age (years)", ylabel="Amyloid, as the paper reads CSF (nM)", ylim=(0, None))
    amyloid.legend(loc="lower left")
    calcium.set(xlabel="Age (years)", ylabel="Implied calcium (mol/L)", yscale="log")
    priors, rows = paper_priors(), np.arange(len(PUBLISHED))
    table_1, widths = priors.values(np.zeros(len(priors.names)))[:-1], np.exp(1.96 * priors.scales[:-1])
    centre, lower, upper = interval(fit.posterior.pooled[:, :-1]) / table_1
    rates.hlines(rows, 1 / widths, widths, color=GREY, lw=6, alpha=0.25, label="prior")
    rates.errorbar(
        centre, rows, xerr=[centre - lower, upper - centre], fmt="o", ms=3, color=BLUE, label="posterior"
    )
    rates.plot(np.array(list(PUBLISHED.values())) / table_1, rows, "x", color=VERMILION, label="published")
    rates.set_yticks(rows, list(PUBLISHED))
    rates.set(xscale="log", xlabel="Ratio to Table 1", ylabel="Parameter")
    for axis in (calcium.yaxis, rates.xaxis):
        axis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    rates.legend(loc="center left", bbox_to_anchor=(0, 0.3), handletextpad=0.3)
    caption = (
        "The paper's Fig. 5 as its recipe gives it, with 95% bands, and the nine rates against their priors."
    )
    return finish(figure, "paper_fit", caption, study.settings)
