"""What the report and the participants' page say about the first-level fits."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from alzmodels.dcm.fit import Fit, Outcome
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.result import WEAK_FIT
from alzmodels.report.document import Block, Listing, Picture, Section, Verdict
from alzmodels.report.meg_dcm.fit_figures import draw_fit, draw_fit_overview, draw_fit_page
from alzmodels.report.meg_dcm.model_figure import draw_network
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_RECORDINGS_PER_PAGE = 60
_MOST_IN_DETAIL = 4


def _fits(outcomes: Sequence[Outcome]) -> list[Fit]:
    return [outcome.fit for outcome in outcomes if outcome.fit]


def _posteriors(fits: Sequence[Fit]) -> pd.DataFrame:
    """Return one row for each fit and parameter, with the parameter's kind."""
    rows = pd.concat([fit.summary() for fit in fits]).reset_index()
    return rows.assign(kind=rows["parameter"].str.partition(":")[0])


def draw_model(outcomes: Sequence[Outcome], settings: MegDcmSettings) -> list[Picture]:
    pictures = [draw_network(settings.graph, settings)]
    if fits := _fits(outcomes):
        shifts = _posteriors(fits).query("kind == 'blockade'")["shift"].to_numpy()
        pictures.append(draw_fit_overview(fits, shifts, settings))
    return pictures


def fit_metrics(outcomes: Sequence[Outcome]) -> dict[str, float]:
    fits = _fits(outcomes)
    metrics: dict[str, float] = {
        "fits.recordings": len(outcomes),
        "fits.converged": sum(fit.converged for fit in fits),
        "fits.flagged": sum(bool(fit.concerns) for fit in fits),
    }
    if fits:
        metrics["fits.median_variance_explained"] = float(np.median([fit.variance_explained for fit in fits]))
        metrics["fits.summed_free_energy"] = sum(fit.free_energy for fit in fits)
    return metrics


def _status(n_doubtful: int, n_all: int) -> Literal["pass", "caution", "fail"]:
    return "pass" if not n_doubtful else "fail" if 2 * n_doubtful >= n_all else "caution"


def fit_verdicts(outcomes: Sequence[Outcome]) -> list[Verdict]:
    fits = _fits(outcomes)
    n_settled = sum(fit.converged and fit.rests for fit in fits)
    detail = f"{n_settled} of {len(outcomes)} recordings have a converged fit."
    if n_settled < len(outcomes):
        detail += " recordings.csv gives the reason for each of the others."
    verdicts = [
        Verdict("First-level fits converge", _status(len(outcomes) - n_settled, len(outcomes)), detail)
    ]
    if fits:
        explained = np.array([fit.variance_explained for fit in fits])
        n_weak = int((explained < WEAK_FIT).sum())
        least, median, most = np.percentile(explained, [0, 50, 100])
        detail = f"The median variance explained is {median:.0%} (range {least:.0%} to {most:.0%})."
        if n_weak:
            detail += (
                f" {n_weak} of {len(fits)} fits explain under {WEAK_FIT:.0%}: look at them in "
                "participants.html. They may be noisy, or need another network (meg_dcm.network)."
            )
        verdicts.append(Verdict("The model explains the recordings", _status(n_weak, len(fits)), detail))
    return verdicts


def fit_section(outcomes: Sequence[Outcome], pictures: Sequence[Picture]) -> Section:
    blocks: list[Block] = [*pictures]
    if fits := _fits(outcomes):
        rows = _posteriors(fits)
        learnt = (
            rows.assign(shift=rows["shift"].abs())
            .groupby("kind", sort=False)[["prior_sd", "sd", "shift", "contraction"]]
            .median()
        )
        if "blockade" in learnt.index:
            blockade = learnt.loc["blockade"]
            blocks.append(
                f"A typical recording narrows the blockade's SD from {blockade['prior_sd']:.3f} to "
                f"{blockade['sd']:.3f}, and moves its mean by {blockade['shift']:.1f} prior SDs. Where the "
                "two SDs are close, one person's estimate mostly repeats the prior, and only the group "
                "result is informative."
            )
        learnt.columns = [
            "prior SD",
            "posterior SD",
            "distance moved (prior SDs)",
            "share of prior variance removed",
        ]
        blocks.append(
            Listing("What one recording tells about each kind of parameter (medians)", learnt.reset_index())
        )
    if concerns := Counter(concern for fit in fits for concern in fit.concerns):
        blocks.append(
            Listing("Flagged fits", pd.DataFrame(concerns.items(), columns=["the fit", "recordings"]))
        )
    return Section("The model and its fits", blocks)


def fit_methods(options: DcmOptions) -> str:
    sources = "; ".join(f"{name} {x:g}, {y:g}, {z:g}" for name, (x, y, z) in options.graph.sources.items())
    dipoles = ("free to move (prior SD 2 mm)" if options.moves_dipoles else "at fixed positions") + (
        ", with mirror-image moments" if options.mirrors_dipoles else ", with free moments"
    )
    recipes = {
        "default": (
            "The delay differential equations were solved from each condition's resting state. Data and "
            "prediction were projected on the lead field's strongest modes, low-passed at "
            f"{options.lowpass_hz:g} Hz (lower where a recording was already filtered below that) and "
            "decimated alike. The noise's correlation over time and modes, and its variance in each "
            "condition, were estimated from the residuals."
        ),
        "paper": (
            "As in SPM12 (method=paper), trials started at -50 mV and were integrated with one linearisation "
            "and first-order delays. The data, but not the prediction, were Hann-tapered; the noise was "
            "AR(1) with a coefficient of 0.5, and its log precision had the prior N(6, 1/128)."
        ),
    }
    overrides = (
        f" The priors on {', '.join(options.priors)} were changed from the published ones."
        if options.priors
        else ""
    )
    return (
        "Each recording was fitted with a dynamic causal model: a conductance-based canonical microcircuit "
        "of four populations with AMPA, GABA-A and NMDA receptors, and a parameter that scales the "
        f"voltage-dependent blockade of the NMDA channel (Lanskey et al.). The sources (MNI mm: {sources}) "
        f"were current dipoles {dipoles}. {recipes[options.method]} The posterior was found by variational "
        f"Laplace from several starts, on responses up to {options.window_ms:g} ms after the "
        f"stimulus.{overrides}"
    )


def recording_columns(outcomes: Sequence[Outcome], options: DcmOptions) -> pd.DataFrame:
    """Return one row for each recording, from its own fit. One without a fit keeps its row and says why."""
    blockades = [f"blockade:{source}" for source in options.graph.names]
    quantities = {"blockade": "mean", "blockade_sd": "sd", "blockade_shift": "shift"}
    columns = {
        name.replace("blockade", prefix, 1): (name, quantity)
        for prefix, quantity in quantities.items()
        for name in blockades
    }

    def row(outcome: Outcome) -> dict[str, object]:
        if not (fit := outcome.fit):
            return {"converged": False, "verdict": f"not fitted: {outcome.failure}"}
        summary = fit.summary().reindex(blockades)  # a fixed blockade has no estimate
        return {
            "converged": fit.converged,
            "variance_explained": fit.variance_explained,
            "free_energy": fit.free_energy,
            "lowpass_hz": fit.data.sampling.lowpass_hz,
            "verdict": "; ".join(fit.concerns) or "sound",
        } | {column: summary.at[place] for column, place in columns.items()}

    order = ["converged", "variance_explained", *columns, "free_energy", "lowpass_hz", "verdict"]
    return pd.DataFrame(map(row, outcomes), columns=order)


def recording_sections(
    outcomes: Sequence[Outcome], labels: Sequence[str], settings: MegDcmSettings
) -> list[Section]:
    fits = _fits(outcomes)
    fitted = [label for label, outcome in zip(labels, outcomes, strict=True) if outcome.fit]
    blocks: list[Block] = []
    if len(fits) <= _MOST_IN_DETAIL:
        for number, (fit, label) in enumerate(zip(fits, fitted, strict=True)):
            blocks.append(draw_fit(fit, settings, f"dcm_fit_{number}", label))
            blocks.append(Listing(f"{label}: every free parameter", fit.summary().reset_index()))
    else:
        for first in range(0, len(fits), _RECORDINGS_PER_PAGE):
            page = slice(first, first + _RECORDINGS_PER_PAGE)
            blocks.append(draw_fit_page(fits[page], fitted[page], f"dcm_fits_{first}", settings))
    table = recording_columns(outcomes, settings).filter(regex="^(?!blockade_shift|lowpass)")
    table.insert(0, "recording", labels)
    return [Section("Each recording's own fit", [*blocks, Listing("Before any group shrinkage", table)])]
