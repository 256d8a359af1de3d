"""Group-level figures of the fit. None shows a single person's values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from alzmodels.amyloid_calcium.inference.posterior import interval
from alzmodels.amyloid_calcium.inference.priors import paper_priors
from alzmodels.amyloid_calcium.paper.fit import FIGURE_5_STARTS, FIGURE_5_YEARS, PUBLISHED, PaperFit
from alzmodels.amyloid_calcium.progression.parameters import sde_priors
from alzmodels.amyloid_calcium.sde.curve import feedback_curve
from alzmodels.report.adni_sde.wording import RATES, TREATMENTS, limits, parameter_labels
from alzmodels.report.document import Picture
from alzmodels.report.drawing import BLUE, GREEN, GREY, PALETTE, VERMILION, finish, house_style
from alzmodels.studies.adni_sde.study import CohortResults, Study

_PEOPLE_PER_BIN = 10
_MARKERS = "osD^v"


@house_style()
def fit_figures(study: Study) -> list[Picture]:
    if study.default:
        return [draw(study, study.default) for draw in (_course, _posterior, _treatment)]
    return [_paper(study, study.paper)] if study.paper else []


def band(axis: Axes, x: np.ndarray, ends: np.ndarray, colour: str = BLUE, label: str | None = None) -> None:
    axis.fill_between(x, ends[1], ends[2], color=colour, alpha=0.25, lw=0)
    axis.plot(x, ends[0], color=colour, label=label)


def _binned_means(x: np.ndarray, y: np.ndarray, bins: int) -> np.ndarray:
    """Return the means of x and y in equally filled bins of x."""
    groups = np.array_split(np.argsort(x, kind="stable"), bins)
    return np.array([(x[rows].mean(), y[rows].mean()) for rows in groups]).T


def _course(study: Study, results: CohortResults) -> Picture:
    assay, timeline, figure = study.inputs.cohort.assay, results.timeline, Figure(figsize=(9, 3.1))
    by_time, by_level, by_genotype = figure.subplots(1, 3, width_ratios=(3, 2.4, 1.6))
    label, people = f"{assay.name} ({assay.unit})", results.people
    # One visit a person, so that each mean is of many people.
    firsts = results.placement.visits.drop_duplicates("person")[
        people["chance_accumulating"].to_numpy() > 0.5
    ]
    firsts = firsts[firsts["years_positive"].between(*timeline.path["years"].iloc[[0, -1]])]
    path = timeline.path
    if bins := min(len(firsts) // _PEOPLE_PER_BIN, 14):
        years, signal = _binned_means(
            firsts["years_positive"].to_numpy(), assay.to_signal(firsts["value"]), bins
        )
        by_time.plot(years, assay.from_signal(signal), "o", color="black", ms=3, label="means of people")
        path = path[path["years"] <= max(years.max() + 5, 10)]
    band(by_time, path["years"], np.array(limits(path, "level")), label="typical course")
    by_time.axhline(timeline.threshold, color=GREY, ls=":", label="positivity")
    by_time.set(xlabel="Years from positivity", ylabel=label)
    by_time.legend()
    band(by_level, path["level"], np.array(limits(path, "rate")))
    by_level.axvline(timeline.threshold, color=GREY, ls=":")
    by_level.set(xlabel=label, ylabel="Change a year")
    age, lower, upper = limits(timeline.onsets, "age")
    by_genotype.errorbar(range(len(age)), age, [age - lower, upper - age], fmt="o", color=BLUE)
    by_genotype.set_xticks(
        range(len(age)), ["any" if np.isnan(n) else f"{n:.0f}" for n in timeline.onsets["alleles"]]
    )
    by_genotype.set(
        xlabel="APOE4 alleles", ylabel="Median age at positivity (years)", xlim=(-0.6, len(age) - 0.4)
    )
    caption = (
        "The fitted course, with 95% intervals. Left: the level against years from positivity; each dot is "
        f"the mean first visit of at least {_PEOPLE_PER_BIN} people. They are placed by their values, which "
        "can put the outer dots beyond the curve. Middle: the rate at each level. Right: when those who "
        "accumulate turn positive."
    )
    undated = " The threshold cannot be dated, so time counts from the nearest level that can." * (
        not timeline.datable
    )
    return finish(figure, "course", caption + undated, study.settings)


def _clock(axis: Axes, study: Study, results: CohortResults) -> None:
    priors = sde_priors(study.inputs.cohort.assay)
    prior, draws = priors.by_name["clock"], results.fit.sde.posterior["clock"]
    edges = np.linspace(0, max(40, 1.2 * draws.max()), 81)
    axis.hist(draws, list(edges), density=True, color=BLUE, label="likelihood")
    if results.abc:
        abc = priors.values_by_rank(results.abc.posterior.resampled(2000))[:, 0]
        axis.hist(abc, list(edges[::2]), density=True, histtype="step", color=GREEN, label="simulation")
    x = edges[1:]
    density = np.exp(-(((np.log(x) - prior.centre) / prior.scale) ** 2) / 2) / (
        x * prior.scale * np.sqrt(2 * np.pi)
    )
    axis.plot(x, density, "--", color=GREY, label="prior")
    if truth := study.inputs.truth:
        axis.axvline(truth.parameters["clock"], color=VERMILION, label="planted")
    axis.set(xlabel="Clock (model years a year)", ylabel="Density", title="Feedback course")
    axis.legend()


def _posterior(study: Study, results: CohortResults) -> Picture:
    fit, cohort, figure = results.fit, study.inputs.cohort, Figure(figsize=(9, 4.2))
    labels, planted = (
        parameter_labels(fit.model.design_for(cohort)),
        study.inputs.truth.parameters if study.inputs.truth else {},
    )
    *axes, clock, calcium = figure.subplots(2, 3).flat
    names = ["apoe4_shift"] * cohort.apoe4_varies + [
        "never_share",
        "speed_sd",
        "noise_sd",
        "offset_sd",
        "span",
        "s1",
    ]
    for name, axis in zip([name for name in names if name in fit.posterior.names], axes, strict=False):
        chains = fit.posterior[name].reshape(len(fit.posterior.draws), -1)
        edges = np.linspace(np.quantile(chains, 0.001), np.quantile(chains, 0.999), 21)
        for chain in chains[:8]:
            axis.stairs(np.histogram(chain, edges)[0], edges, lw=0.8, color=BLUE, alpha=0.7)
        if name in planted:
            axis.axvline(planted[name], color=VERMILION)
        axis.set(xlabel=labels[name], ylabel="Draws")
        axis.locator_params(nbins=4)
    _clock(clock, study, results)
    curve, years = feedback_curve(fit.model.influx), np.linspace(-50, 30, 81)
    levels = np.interp(fit.sde.posterior["clock"][::5, None] * years, curve.years, curve.calcium)
    band(calcium, years, interval(levels / curve.healthy[1]), GREEN)
    calcium.set(
        xlabel="Years from the midpoint", ylabel="Calcium (fold over health)", title="Implied, not measured"
    )
    caption = (
        "The posterior of four population parameters, with one outline for each chain; the outlines should "
        "agree. Then the feedback course's clock, from its likelihood and from any fit by simulation (ABC), "
        "and the calcium that it implies."
    )
    return finish(
        figure, "posterior", caption + " Vertical lines are planted values." * bool(planted), study.settings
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
        band(amyloid, 57 + FIGURE_5_YEARS, fit.figure_5[:, 0, number], colour, f"from {start:g} nM")
        band(calcium, 57 + FIGURE_5_YEARS[1:], fit.figure_5[:, 1, number, 1:] * 1e-9, colour)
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
    rates.set_yticks(rows, [RATES[name] for name in PUBLISHED])
    rates.set(xscale="log", xlabel="Ratio to Table 1")
    for axis in (calcium.yaxis, rates.xaxis):
        axis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    figure.legend(*rates.get_legend_handles_labels(), loc="outside lower right", ncols=3)
    caption = (
        "The paper's Fig. 5 as its recipe gives it, with 95% bands, and the nine rates against their priors."
    )
    return finish(figure, "paper_fit", caption, study.settings)
