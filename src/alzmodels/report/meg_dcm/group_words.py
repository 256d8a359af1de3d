"""The group analyses in words: findings, verdicts, and methods text for a paper."""

from collections.abc import Iterator

import pandas as pd

from alzmodels.dcm.group.effects import EFFECT_PRIOR_SDS
from alzmodels.dcm.group.inference import LATE_GAP_SDS, STRICT_GAP_SDS, STRICT_ROUNDS
from alzmodels.dcm.group.questions import ALL, DECISIVE_PROBABILITY, NOWHERE, Answer
from alzmodels.report.document import Verdict
from alzmodels.report.meg_dcm.group_estimates import KIND_LABELS, MEASURE_LABELS, headline_effects
from alzmodels.report.numbers import with_interval
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_MAX_EFFECTS_QUOTED = 4
_FEW_PEOPLE = 10
_HIGH_VARIANCE_RATIO = 2.0
_BARELY_NARROWED = 0.7  # posterior over prior SD
_MANY_LEFT_OUT = 0.2
_LIKELY = 0.9
_MODEL_LABELS = KIND_LABELS | {ALL: "all candidates together", NOWHERE: "no effect on any candidate"}


def finding(result: AnalysisResult, settings: MegDcmSettings) -> str:
    """State one analysis's effects with their intervals, and its target if it has one."""
    design, effects = result.design, headline_effects(result, settings)
    label = design.name + " [method=paper]" * (settings.method == "paper")
    label += " [not settled: do not rely on it]" * (not result.answer.settled)
    text = f"{label} ({design.unit}; {design.question.n_people} people, {design.rows.size} recordings): "
    if len(effects) > _MAX_EFFECTS_QUOTED:
        clear = int((effects["lower"] * effects["upper"] > 0).sum())
        text += f"{clear} of {len(effects)} intervals exclude zero. Furthest from zero: "
        effects = effects.nlargest(min(max(clear, 1), _MAX_EFFECTS_QUOTED), "probability")
    quoted = [
        f"{row.term} {row.estimate:+.3f} (95% interval {row.lower:+.3f} to {row.upper:+.3f}"
        + (")" if pd.isna(row.planted) else f"; planted {row.planted:+.3f})")
        for row in effects.itertuples()
    ]
    return f"{text}{', '.join(quoted)}.{_target_sentence(result.answer)}"


def _target_sentence(answer: Answer) -> str:
    if answer.winner is None:
        return ""
    best = _MODEL_LABELS.get(answer.winner, answer.winner)
    probability = probability_text(answer.models["probability"].max())
    if answer.target is None:
        return f" No target is named: the most probable model is '{best}' (probability {probability})."
    return f" Target: {best} (probability {probability})."


def probability_text(value: float) -> str:
    return "above 0.99" if value > 0.99 else f"{value:.2f}"


def group_verdicts(results: GroupResults, settings: MegDcmSettings) -> Iterator[Verdict]:
    """Yield one verdict for each analysis, after any on the method itself."""
    if results.analyses and settings.method == "paper":
        yield Verdict(
            "The published group method",
            "caution",
            "It treats a person's sessions as different people, and it has no model of 'no effect', so it "
            "can name a target where there is none. Use it to reproduce, and method=default to conclude.",
        )
    elif results.analyses and results.from_saved_fits:
        yield Verdict(
            "Saved fits",
            "caution",
            "Fits saved by SPM cannot be refitted, so one pass was made, with the person effect. "
            "One pass tends to understate effects.",
        )
    for result in results.analyses:
        answer, check = result.answer, f"Group analysis: {result.design.name}"
        concerns = list(_concerns(result, settings))
        if not answer.settled:
            yield Verdict(check, "fail", " ".join(["The estimates never stopped moving.", *concerns]))
        else:
            done = f"Settled after {answer.rounds} rounds of refits." if answer.rounds else "One pass."
            yield Verdict(check, "caution" if concerns else "pass", " ".join([done, *concerns]))


def _concerns(result: AnalysisResult, settings: MegDcmSettings) -> Iterator[str]:
    design, answer, effects = result.design, result.answer, headline_effects(result, settings)
    if design.question.n_people < _FEW_PEOPLE:
        yield f"With {design.question.n_people} people, finding no effect says little."
    lost = result.unfitted.size + design.incomplete.size
    if lost > _MANY_LEFT_OUT * (lost + design.rows.size):
        yield f"{lost} of {lost + design.rows.size} recordings were left out, which may bias the result."
    if vague := int((effects["sd"] > _BARELY_NARROWED * effects["prior_sd"]).sum()):
        yield f"For {vague} of {len(effects)} effects the data barely narrow the prior."
    if (answer.elsewhere or 0) > _LIKELY:
        yield (
            "There is probably an effect on other parameters, which the estimates allow for. "
            "To look for it, set meg_dcm.group_parameters."
        )
    if (answer.dispersion or 0) > _HIGH_VARIANCE_RATIO:
        yield f"People disagree {answer.dispersion:.1f} times as much as expected, so intervals are wider."
    if (answer.misfit or 0) > _HIGH_VARIANCE_RATIO:
        yield f"The typical fit understates its noise variance {answer.misfit:.1f}-fold, so it weighs less."


def group_methods(results: GroupResults, settings: MegDcmSettings) -> str:
    if settings.method == "paper":
        return (
            "As in Lanskey et al., group effects were estimated by one pass of SPM12's parametric empirical "
            "Bayes (Friston et al., 2016), with each recording treated as independent. Unless models were "
            "given, a group model was fitted to each set of parameters and their free energies compared, and "
            "effects were averaged over an automatic search. Model averages are the exact moments of the "
            "mixture that SPM12 samples."
        )
    passes = (
        "The first-level fits were those saved by SPM, so one pass was made."
        if results.from_saved_fits
        else f"Recordings were refitted under the group's priors until no effect moved by {STRICT_GAP_SDS} "
        f"SD ({LATE_GAP_SDS} SD after {STRICT_ROUNDS} rounds); the evidence for any effect over none was "
        "capped at that of the fits made without the design."
    )
    return (
        "Group effects were estimated by parametric empirical Bayes (Friston et al., 2016), with random "
        "effects of person and of session on every free parameter, and their variances estimated. Effects on "
        f"the candidate parameters had a prior SD of {EFFECT_PRIOR_SDS:g} first-level prior SDs, and on the "
        f"rest of 1, over a two-valued covariate's range or two SDs of any other. {passes} Reported effects "
        "come from the model in which all candidates may change, averaged over which other parameters may "
        "too. Intervals use Student's t on the number of people, were widened where people disagreed more "
        "than the model expects, and are not corrected for multiplicity. Models of where the effect acts, "
        "'nowhere' among them, were compared by Bayesian model reduction, and a target was named at a "
        f"posterior probability of {DECISIVE_PROBABILITY} or more."
    )


def power_finding(power: PowerCurve) -> str:
    planner, size = power.planner, max(power.planner.participants)
    shares = [
        f"{MEASURE_LABELS[row.measure]}: {with_interval(row.power, row.lower, row.upper, '.0%')}"
        for row in power.power[power.power["participants"] == size].itertuples()
    ]
    return (
        f"Planner, from {planner.trials} simulated {planner.design} trials of {size} people with an effect "
        f"of {planner.effect:+g} on {power.parameter}. {'. '.join(shares)}."
    )


def power_assumptions(power: PowerCurve) -> str:
    planner = power.planner
    return (
        "These trials are synthetic: 204 planar gradiometers on the template head, at an RMS signal-to-noise "
        f"ratio of {planner.signal_to_noise:g}. In every neural parameter, people differ by "
        f"{planner.person_spread:g} prior SDs and sessions by {planner.session_spread:g}. The model that is "
        "fitted is the one that made the data, so a real trial is likely to have less power."
    )
