"""What the report and the participants' page say about the fits."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from alzmodels.dcm.fit import Fit, Outcome
from alzmodels.dcm.gaussian import Gaussian
from alzmodels.dcm.group.questions import kind_of
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.result import Z_95
from alzmodels.plurals import counted
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import Block, Card, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm.fit_figures import draw_fit, draw_fit_overview, draw_fit_page
from alzmodels.report.meg_dcm.model_figure import draw_network
from alzmodels.report.meg_dcm.model_words import (
    capitalised,
    change_words,
    kind_words,
    parameter_words,
    probability_words,
)
from alzmodels.report.meg_dcm.sensor_words import window_words
from alzmodels.report.numbers import with_interval
from alzmodels.studies.meg_dcm.spm_fits import SavedFits
from alzmodels.studies.meg_dcm.study import Study

_RECORDINGS_PER_PAGE = 60
_MOST_IN_DETAIL = 4
_FEW_FLAGGED = 0.1
_LEARNT = "Prior variance removed"
_LITTLE_LEARNT = 0.1
_WITHHELD = (
    f"The fits describe fewer than {SMALLEST_GROUP} people, so their values are withheld from this report. "
    "They are in participants.html and recordings.csv."
)


def _fits(outcomes: Sequence[Outcome]) -> list[Fit]:
    return [outcome.fit for outcome in outcomes if outcome.fit]


def _shareable_fits(study: Study) -> list[Fit]:
    """Return the fits, or none if they are of too few people to be described together."""
    is_fitted = [outcome.fit is not None for outcome in study.fits]
    is_large = study.manifest.recordings["participant"][is_fitted].nunique() >= SMALLEST_GROUP
    return _fits(study.fits) if is_large else []


def draw_model(study: Study) -> list[Picture]:
    pictures = [draw_network(study.network.options.graph, study.settings)]
    return (
        [draw_fit_overview(fits, study.settings), *pictures] if (fits := _shareable_fits(study)) else pictures
    )


def fit_metrics(study: Study) -> dict[str, float]:
    metrics: dict[str, float] = {"fits.recordings": len(study.fits)}
    if fits := _shareable_fits(study):
        metrics |= {
            "fits.converged": sum(fit.converged for fit in fits),
            "fits.flagged": sum(bool(fit.concerns) for fit in fits),
            "fits.median_variance_explained": float(np.median([fit.variance_explained for fit in fits])),
            "fits.summed_free_energy": sum(fit.free_energy for fit in fits),
        }
    return metrics


def _status(n_doubtful: int, n_all: int, tolerated: float = 0.0) -> Literal["pass", "caution", "fail"]:
    return "pass" if n_doubtful <= tolerated * n_all else "fail" if 2 * n_doubtful >= n_all else "caution"


def fit_verdicts(study: Study) -> list[Verdict]:
    """Judge the fits. The second verdict counts every flag, so it cannot pass when the fits are flagged."""
    fits, n_all = _fits(study.fits), len(study.fits)
    n_settled = sum(fit.converged for fit in fits)
    detail = f"The fit converged in {n_settled} of {counted(n_all, 'recording')}."
    detail += " recordings.csv gives the reason for each of the others." * (n_settled < n_all)
    verdicts = [Verdict("The fits converge", _status(n_all - n_settled, n_all), detail)]
    if fits:
        n_flagged = sum(bool(fit.concerns) for fit in fits)
        detail = _explained(fits, study.settings) if _shareable_fits(study) else _WITHHELD
        if n_flagged:
            detail += f" {counted(n_flagged, 'fit is', 'fits are')} flagged"
            if _shareable_fits(study):
                [(commonest, _)] = _concerns(fits).most_common(1)
                detail += f", {'most often ' * (n_flagged > 1)}because the fit {commonest}"
            detail += ". See participants.html."
        if sum(fit.is_weak for fit in fits) > _FEW_FLAGGED * len(fits):
            detail += " The recordings may need another network (meg_dcm.network)."
        status = _status(n_flagged, len(fits), _FEW_FLAGGED)
        verdicts.append(Verdict("The fits are sound", status, detail))
    return verdicts


def _concerns(fits: Sequence[Fit]) -> Counter[str]:
    return Counter(concern for fit in fits for concern in fit.concerns)


def _explained(fits: Sequence[Fit], options: DcmOptions) -> str:
    lower, median, upper = np.percentile([fit.variance_explained for fit in fits], [25, 50, 75])
    text = f"The median variance explained is {median:.0%} (quartiles {lower:.0%} to {upper:.0%})."
    if options.method == "paper":
        return text
    ceiling = np.median([fit.noise_ceiling for fit in fits])
    return f"{text} Judged before the response begins, noise leaves about {ceiling:.0%} to explain."


def fit_section(study: Study, pictures: Sequence[Picture]) -> Section:
    if not (fits := _shareable_fits(study)):
        return Section("The model and its fits", [_WITHHELD, *pictures])
    blocks: list[Block] = [*_network_comparison(study), *pictures]
    prior_sd, sd = fits[0].prior.sd, np.median([fit.posterior.sd for fit in fits], axis=0)
    learnt = pd.DataFrame(
        {"SD before (prior)": prior_sd, "SD after (posterior)": sd, _LEARNT: 1 - (sd / prior_sd) ** 2}
    )
    kinds = pd.Index([capitalised(kind_words(kind_of(name))) for name in fits[0].prior.names], name="Kind")
    medians = learnt.groupby(kinds, sort=False).median()
    shown = medians.map("{:.3f}".format).assign(**{_LEARNT: medians[_LEARNT].map("{:z.0%}".format)})
    blocks += [
        "Where the two SDs below are close, one recording's estimate mostly repeats its prior, and only the "
        "group's result is informative.",
        Listing(
            "What one recording tells about each kind of parameter (medians)",
            shown.reset_index(),
        ),
    ]
    if concerns := _concerns(fits):
        blocks.append(
            Listing("Flagged fits", pd.DataFrame(concerns.items(), columns=["The fit", "Recordings"]))
        )
    return Section("The model and its fits", blocks)


def network_tables(study: Study) -> dict[str, pd.DataFrame]:
    comparison = study.network.comparison
    return {"networks": comparison} if comparison is not None and _shareable_fits(study) else {}


def _network_comparison(study: Study) -> list[Block]:
    if (comparison := study.network.comparison) is None:
        return []
    rows = [
        {
            "network": row.network + " (used)" * (row.network == study.network.name),
            "sources": row.sources,
            "log evidence (nats)": f"{row.log_evidence:z.1f}",
            "probability": probability_words(row.probability),
            "variance explained": f"{row.variance_explained:.0%}",
        }
        for row in comparison.itertuples()
    ]
    caption = "The networks, compared on the pooled response and the same modes, blind to the covariates"
    return [Listing(caption, pd.DataFrame(rows).rename(columns=capitalised))]


def recording_columns(outcomes: Sequence[Outcome], options: DcmOptions) -> pd.DataFrame:
    """Return one row for each recording, from its own fit. One without a fit keeps its row and says why."""
    quantities = ("blockade", "blockade_sd", "blockade_shift")

    def row(outcome: Outcome) -> dict[str, object]:
        if not (fit := outcome.fit):
            return {"converged": False, "verdict": f"not fitted: {outcome.failure}"}
        return {
            "converged": fit.converged,
            "variance_explained": fit.variance_explained,
            "noise_ceiling": fit.noise_ceiling,
            "free_energy": fit.free_energy,
            "lowpass_hz": fit.data.sampling.lowpass_hz,
            "verdict": "; ".join(fit.concerns) or "sound",
        } | {
            name.replace("blockade", quantity, 1): value
            for quantity, values in zip(
                quantities, (fit.posterior.mean, fit.overall.sd, fit.shifts), strict=True
            )
            for name, value in zip(fit.posterior.names, values, strict=True)
            if kind_of(name) == "blockade"
        }

    blockades = [f"{quantity}:{source}" for quantity in quantities for source in options.graph.names]
    order = [
        "converged",
        "variance_explained",
        "noise_ceiling",
        *blockades,
        "free_energy",
        "lowpass_hz",
        "verdict",
    ]
    return pd.DataFrame(map(row, outcomes), columns=order)


def recording_sections(study: Study) -> list[Section]:
    fits, labels = _fits(study.fits), study.manifest.labels
    fitted = [label for label, outcome in zip(labels, study.fits, strict=True) if outcome.fit]
    if study.settings.method == "paper":
        caution = "Under the published recipe, these intervals often miss the truth."
    elif len(fits) > 1:
        caution = (
            "It is estimated before any effect of the group is allowed for, so it stays near the common "
            "value even where a treatment moved it beyond this interval."
        )
    else:
        caution = "It leans on that published value."
    blocks: list[Block] = [
        "A model of the brain's circuits was fitted to each recording's averaged responses. Part of their "
        "variance is noise, which a fit is not expected to explain. NMDA blockade is given as the change "
        "from the model's published value, with its 95% interval. "
        f"{caution} One recording says little about it: it is no measure of the person.",
        *([] if _shareable_fits(study) else _network_comparison(study)),
    ]
    in_detail = len(fits) <= _MOST_IN_DETAIL
    for first in () if in_detail else range(0, len(fits), _RECORDINGS_PER_PAGE):
        page = slice(first, first + _RECORDINGS_PER_PAGE)
        blocks.append(draw_fit_page(fits[page], fitted[page], f"dcm_fits_{first}", study.settings))
    for number, (outcome, label) in enumerate(zip(study.fits, labels, strict=True)):
        if not (fit := outcome.fit):
            blocks.append(Card(label, verdict=Verdict("Not fitted", "fail", outcome.failure)))
            continue
        details: list[Picture | Listing] = (
            [draw_fit(fit, study.settings, f"dcm_fit_{number}", label), _parameters(fit)] if in_detail else []
        )
        verdict = Verdict("The fit is sound", "pass", "")
        if fit.concerns:
            verdict = Verdict("The fit is flagged", "caution", f"It {'; it '.join(fit.concerns)}.")
        facts = _amplitude(study, number) | _facts(fit)
        blocks.append(Card(label, facts, details, verdict))
    return [Section("Each recording's own fit", blocks)]


def saved_fit_section(saved: SavedFits, labels: Sequence[str]) -> Section:
    """List the fits that SPM saved. Only the paper's model has a blockade."""
    rows = [
        {"Recording": label, "Usable": fit.posterior is not None, "Free energy (nats)": fit.free_energy}
        | (_blockades(fit.posterior) if fit.posterior else {})
        for label, fit in zip(labels, saved.fits, strict=True)
    ]
    caption = "Each recording's own fit. Any blockade is a change from the prior's, with its 95% interval"
    return Section("SPM's fits", [Listing(caption, pd.DataFrame(rows))])


def _amplitude(study: Study, row: int) -> dict[str, str]:
    measured = study.sensors.recordings.iloc[row]
    if pd.isna(measured["amplitude"]):
        return {}
    return {
        f"Measured mismatch, {window_words(study.settings)}": "{amplitude:+.3g} {unit}".format_map(measured)
    }


def _facts(fit: Fit) -> dict[str, str]:
    facts = {"Variance explained": f"{fit.variance_explained:.0%}"}
    if fit.options.method == "default":
        facts["Variance that is not noise"] = f"about {fit.noise_ceiling:.0%}"
    return facts | _blockades(fit.overall)


def _blockades(posterior: Gaussian) -> dict[str, str]:
    return {
        parameter_words(name, short=True): change_words(mean, mean - Z_95 * sd, mean + Z_95 * sd)
        for name, mean, sd in zip(posterior.names, posterior.mean, posterior.sd, strict=True)
        if kind_of(name) == "blockade"
    }


def _parameters(fit: Fit) -> Listing:
    summary = fit.summary()
    shown = summary[(summary["contraction"] >= _LITTLE_LEARNT) | (summary["shift"].abs() >= 1)]
    rows = [
        (
            capitalised(parameter_words(str(row.Index))),
            with_interval(row.mean, row.lower, row.upper, "+z.2f"),
            f"{row.shift:+z.1f}",
            f"{row.contraction:z.0%}",
        )
        for row in shown.itertuples()
    ]
    headings = ["Parameter", "Log scaling (95% interval)", "Prior SDs from the prior", _LEARNT]
    caption = (
        f"The parameters that this recording tells about: {len(shown)} of {len(summary)}. The others lie "
        f"within one SD of their prior, and lost under {_LITTLE_LEARNT:.0%} of its variance"
    )
    return Listing(caption, pd.DataFrame(rows, columns=headings))
