"""The group analyses in words: findings and verdicts."""

from collections.abc import Iterator, Mapping

import pandas as pd

from alzmodels.dcm.group.questions import ALL, DECISIVE_PROBABILITY, NOWHERE, SIGNIFICANCE, Answer, kind_of
from alzmodels.dcm.group.self_check import RELIABLE
from alzmodels.plurals import counted
from alzmodels.report.document import Verdict
from alzmodels.report.meg_dcm.group_estimates import (
    headline_effects,
    headline_kind,
    tested_effects,
)
from alzmodels.report.meg_dcm.model_words import (
    capitalised,
    change_words,
    kind_words,
    parameter_words,
    percent_words,
    place_words,
    probability_words,
)
from alzmodels.report.numbers import listed, p_words, with_interval
from alzmodels.studies.meg_dcm.analyses import Design
from alzmodels.studies.meg_dcm.group import AnalysisResult, GroupResults
from alzmodels.studies.meg_dcm.planner import PowerCurve
from alzmodels.studies.meg_dcm.ready_made import DRUG_TRIALS
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

_MAX_EFFECTS_QUOTED = 3
_MANY_LEFT_OUT = 0.2
_USUALLY = 0.8
_WORTH_NAMING = 0.1
REFERENCE_SIZE = 2  # the third of the planted sizes: 0.5 for the blockade


def finding(result: AnalysisResult, settings: MegDcmSettings, labels: Mapping[str, str] = {}) -> str:
    """State one analysis's answer: whether anything changed, where, and by how much."""
    design, answer = result.design, result.answer
    sizes = _size_sentence(result, settings, labels)
    people = f"{design.question.n_people} people"
    if answer.p_any_change is None:
        doubt = " The fit did not settle: do not rely on it." * (not answer.settled)
        return (
            f"{design.title}, by the published recipe ({people}). {sizes}{_published_target(answer)}{doubt}"
        )
    test = f"permutation {p_words(answer.p_any_change)}; {people}"
    opening = "" if _is_one_drug(design) and design.name == design.kind else f"{design.title}: "
    if answer.target:
        probability = probability_words(answer.models["probability"].max())
        target = f"The target is {_with_article(answer.target)}"
        chance = f"Chance is unlikely to explain the change ({test})."
        return f"{opening}{sizes} {target} (probability {probability}). {chance}"
    if answer.p_any_change >= SIGNIFICANCE:
        verdict = "The drug made no detectable change to" if not opening else "the model found no change in"
        return f"{opening}{verdict} the responses ({test}). {sizes}"
    changed = f"{opening}the responses changed" if opening else "The drug changed the responses"
    return f"{changed} ({test}), but this study cannot say where. {_likeliest_targets(answer)} {sizes}"


def _likeliest_targets(answer: Answer) -> str:
    if answer.winner == NOWHERE:
        return "No one kind of parameter accounts for the change well."
    models = answer.models[answer.models["model"] != NOWHERE].nlargest(_MAX_EFFECTS_QUOTED, "probability")
    first, *others = models.itertuples()
    targets = [f"{_with_article(first.model)} (probability {probability_words(first.probability)})"]
    targets += [
        f"{_with_article(row.model)} ({probability_words(row.probability)})"
        for row in others
        if row.probability >= _WORTH_NAMING
    ]
    return f"The likeliest {'targets are' if len(targets) > 1 else 'target is'} {listed(targets)}."


def _with_article(kind: str) -> str:
    return "the " * (kind not in ("blockade", ALL)) + kind_words(kind)


def _is_one_drug(design: Design) -> bool:
    return design.kind in DRUG_TRIALS and len(design.question.tested) == 1


def _quoted(result: AnalysisResult, settings: MegDcmSettings) -> pd.DataFrame:
    """Choose the effects to quote: the common one, unless it is clear that only some places have it."""
    places, common = headline_effects(result, settings), tested_effects(result, settings, common=True)
    common = common[common["parameter"] == headline_kind(result)]
    if common.empty:
        return places.nlargest(_MAX_EFFECTS_QUOTED, "probability").sort_index()
    present = places[places["presence"] >= DECISIVE_PROBABILITY]
    is_focal = 0 < len(present) <= _MAX_EFFECTS_QUOTED and (places["presence"] < 0.5).sum() >= len(places) / 2
    return present if is_focal else common.head(_MAX_EFFECTS_QUOTED)


def _size_sentence(result: AnalysisResult, settings: MegDcmSettings, labels: Mapping[str, str]) -> str:
    design, kind, quoted = result.design, headline_kind(result), _quoted(result, settings)
    is_named = result.answer.p_any_change is not None and result.answer.target is not None
    is_plain = (
        is_named and _is_one_drug(design) and bool((quoted["lower"] > 0).all() or (quoted["upper"] < 0).all())
    )
    parts: list[str] = []
    for row in quoted.itertuples():
        place = (
            labels.get(row.parameter) or place_words(row.parameter) or row.parameter * (row.parameter != kind)
        )
        size = change_words(row.estimate, row.lower, row.upper, row.parameter, signed=not is_plain)
        if not pd.isna(row.planted):
            size = f"{size[:-1]}; planted {_planted_words(row.planted, signed=not is_plain)})"
        if not parts:
            size = size.replace("(", "(95% interval ", 1)
        arms = f" for {row.unit}" * (len(design.arms) > 2)
        parts.append(f"{size}{f' in the {place}' * bool(place)}{arms}")
    what = _with_article(kind)
    if is_plain:
        return (
            f"The drug {'raised' if quoted['estimate'].iloc[0] > 0 else 'lowered'} {what} by {listed(parts)}."
        )
    unit = "" if len(design.arms) > 2 else f", {design.unit}"
    return f"{capitalised(what)} differed by {listed(parts)}{unit}."


def _planted_words(effect: float, signed: bool) -> str:
    return percent_words(effect, signed=signed) if effect else "no change"


def _published_target(answer: Answer) -> str:
    if answer.winner is None:
        return ""
    kinds = "all of the candidate kinds of parameter at once"
    probability = probability_words(answer.models["probability"].max())
    best = f"{kinds if answer.winner == ALL else _with_article(answer.winner)} (probability {probability})"
    return (
        f" It places the effect in {best}."
        if answer.target
        else f" It names no target; the likeliest is {best}."
    )


def checked_model(result: AnalysisResult) -> pd.DataFrame:
    """Return the self-check's rows for the blockade, or for the first model that was sought."""
    check = result.answer.self_check
    assert check is not None
    measured = check[check["recovered"].notna()]
    names = measured["model"].tolist()
    return measured[measured["model"] == ("blockade" if "blockade" in names else names[0])]


def per_unit(design: Design) -> str:
    """Return what follows a slope's size, such as `` per year``. A difference between arms needs nothing."""
    return "" if design.arms else f" {design.unit}"


def trust_line(result: AnalysisResult) -> str:
    """Say what the answer is worth. A weak study that found nothing leads with what it misses."""
    p_any_change = result.answer.p_any_change
    if p_any_change is not None and p_any_change >= SIGNIFICANCE:
        return _often_missed(result) or _reach(result)
    return _reach(result)


def _often_missed(result: AnalysisResult) -> str:
    large = checked_model(result).iloc[REFERENCE_SIZE]
    if large["found"] >= _USUALLY:
        return ""
    return (
        f"Even a planted rise of {_rise(result, large)} was missed in {1 - large['found']:.0%} of shuffled "
        "trials, so finding no change says little."
    )


def _rise(result: AnalysisResult, planted: pd.Series) -> str:
    size = percent_words(planted["size"], signed=False)
    return f"{size}{per_unit(result.design)} in {kind_words(planted['model'])}"


def _reach(result: AnalysisResult) -> str:
    """Say what the study could have found: the smallest planted effect that it usually did."""
    rows = checked_model(result)
    found = rows[rows["found"] >= _USUALLY]
    row = found.iloc[0] if len(found) else rows.iloc[-1]
    return (
        f"Planted in these recordings, a rise of {_rise(result, row)} was found in {row['found']:.0%} of "
        f"shuffled trials, and named as the target in {row['named']:.0%}."
    ) + _likeness(row)


def _likeness(planted: pd.Series) -> str:
    is_confused = planted["rival"] and planted["found"] >= _USUALLY > planted["named"]
    return f" Such a change is hard to tell from one in {_with_article(planted['rival'])}." * bool(
        is_confused
    )


def blind_spots(check: pd.DataFrame) -> list[str]:
    """Name the kinds of parameter in which even the largest planted change was missed more often than not."""
    found = check.groupby("model", sort=False)["found"].max()
    missed = found.index[found < 0.5].tolist()
    if not missed:
        return []
    kinds = [_with_article(name) for name in missed if kind_of(name) != "intrinsic"]
    if n_within := len(missed) - len(kinds):
        kinds.append(f"{n_within} of the connections within a source")
    where = listed(kinds) if len(missed) <= len(found) / 2 else "most kinds of parameter"
    return [f"This study would miss even a very large change in {where}. It says nothing of those."]


def group_verdicts(results: GroupResults, settings: MegDcmSettings) -> Iterator[Verdict]:
    """Yield one verdict for each analysis, after any on the method itself."""
    if results.analyses and settings.method == "paper":
        yield Verdict(
            "The group method is sound",
            "caution",
            "The published method treats a person's sessions as different people, and has no model of 'no "
            "effect', so it can name a target where there is none. Use it to reproduce, and the default "
            "method to conclude.",
        )
    elif results.analyses and results.from_saved_fits:
        yield Verdict(
            "The recordings were fitted together",
            "caution",
            "SPM fitted each alone, so they may lie on different peaks, and the doubt about the circuit is "
            "unknown. Effects tend to be understated, and the self-check is optimistic.",
        )
    for result in results.analyses:
        title, concerns = result.design.title, list(_concerns(result))
        if result.answer.self_check is not None:
            check = f"{title}: the study could find an effect and name its target"
            yield Verdict(check, "caution" if concerns else "pass", " ".join([_reach(result), *concerns]))
        elif concerns:
            yield Verdict(f"{title}: the design is sound", "caution", " ".join(concerns))
    if published := [one for one in results.analyses if one.answer.self_check is None]:
        moving = listed([one.design.title for one in published if not one.answer.settled])
        detail = f"The estimates never stopped moving in: {moving}." if moving else "Every one settled."
        yield Verdict("The group fits converge", "fail" if moving else "pass", detail)


def _concerns(result: AnalysisResult) -> Iterator[str]:
    design, answer = result.design, result.answer
    if answer.self_check is not None:
        large = checked_model(result).iloc[REFERENCE_SIZE]
        if missed := _often_missed(result):
            yield missed
        elif not answer.target and (large["named"] < _USUALLY or large["reliability"] < RELIABLE):
            yield "It often cannot tell this from other kinds of change, so naming no target says little."
    lost = result.unfitted.size + design.incomplete.size
    if lost > _MANY_LEFT_OUT * (lost + design.rows.size):
        yield f"{lost} of {lost + design.rows.size} recordings were left out, which may bias the result."
    yield from design.notes


def power_finding(power: PowerCurve) -> str:
    planner, size = power.planner, max(power.planner.participants)
    shares = {
        row.measure: with_interval(row.power, row.lower, row.upper, ".0%")
        for row in power.power[power.power["participants"] == size].itertuples()
    }
    return (
        f"The planner simulated {counted(planner.trials, f'{planner.design} trial')} of {size} people, with "
        f"{planned_effect(power)}. The model detected the effect in {shares['dcm']} of them, and named its "
        f"target in {shares['target']}. The test at the sensors detected it in {shares['sensor']}."
    )


def planned_effect(power: PowerCurve) -> str:
    effect = power.planner.effect
    size = change_words(effect, effect, effect, kind_of(power.parameter)).partition(" (")[0]
    return f"a change of {size} in {parameter_words(power.parameter)}"


def power_assumptions(power: PowerCurve, settings: MegDcmSettings) -> str:
    planner = power.planner
    return (
        "These trials are synthetic, and use none of this study's recordings. They have "
        f"{counted(len(settings.graph.names), 'source')} and 204 planar gradiometers on the template head, "
        f"at an RMS signal-to-noise ratio of {planner.signal_to_noise:g}. In every neural parameter, the SD "
        f"between people is {planner.person_spread:g} times the prior's, and that between sessions "
        f"{planner.session_spread:g} times. The model that is fitted is the one that made the data, so a "
        "real trial is likely to have less power."
    )
