"""Which of a file's labels are the deviant, the standard, further conditions and any repetitions."""

import re
from collections.abc import Sequence
from functools import lru_cache

import mne

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.options import Conditions
from alzmodels.tables import name_key

DEVIANT, STANDARD = "deviant", "standard"
DEVIANT_CODE = 100
"""The first tone of a train. Repetition n has this code plus n."""
REPETITIONS = tuple(f"repetition {number}" for number in range(1, 11))

_ROVING_CODES = ("100", "105")
_ALSO_CALLED = {DEVIANT: ("dev", _ROVING_CODES[0]), STANDARD: ("std", "repetition5", _ROVING_CODES[1])}
_NUMBER = re.compile(r"\s*([+-]?\d+)(?:\.0*)?\s*")
_CODE_PREFIXES = ("s", "condition", "trigger")  # BrainVision's "S  7", and EEGLAB's imports


class MissingConditionError(InputError):
    """These labels lack a condition, which another source of labels may still hold."""


def fitted_conditions(conditions: Conditions) -> dict[str, str]:
    """Return what the files call each condition of the fit: the deviant, any others, then the standard."""
    others = {name: name for name in conditions.others}
    return {DEVIANT: conditions.deviant, **others, STANDARD: conditions.standard}


def find_conditions(
    labels: Sequence[str], conditions: Conditions, hints: Sequence[str] | None = None
) -> dict[str, list[str]]:
    """Return the labels that make up the deviant, the standard, any other conditions, then any repetitions.

    ``hints`` are the labels that a message may quote, if not all of them.
    """
    labels = list(dict.fromkeys(labels))
    found: dict[str, list[str]] = {DEVIANT: [], STANDARD: []}
    for role, name in fitted_conditions(conditions).items():
        found[role] = []
        for part in _parts(name, labels):
            if not (own := _matches(part, labels)):
                raise _missing(part, role, labels if hints is None else hints)
            found[role] += [label for label in own if label not in found[role]]
    chosen = [label for own in found.values() for label in own]
    if len(set(chosen)) < len(chosen):
        raise InputError("meg_dcm.conditions counts one of the recording's labels in two conditions.")
    # In another paradigm, the codes after 100 may be further deviants.
    coded = all(
        _matches(code, found[role]) for role, code in zip((DEVIANT, STANDARD), _ROVING_CODES, strict=True)
    )
    repeated = [label for label in labels if coded or _names_a_repetition(label)]
    for repetition in REPETITIONS:
        if own := _matches(repetition, repeated):
            found.setdefault(repetition, own)
    return found


def choose_averages(evokeds: Sequence[mne.Evoked], conditions: Conditions) -> dict[str, mne.Evoked]:
    """Return an average for each of `find_conditions`. Pooled ones are weighted by their trials."""
    chosen = {}
    for name, labels in find_conditions([str(one.comment) for one in evokeds], conditions).items():
        own = [one for one in evokeds if str(one.comment) in labels]
        if len(own) == len(labels):
            chosen[name] = own[0].copy() if len(own) == 1 else _pooled(own)
            chosen[name].comment = name
        elif name in fitted_conditions(conditions):
            raise InputError(f"The recording has {len(own)} conditions named '{labels[0]}'. Keep one.")
    return chosen


def trigger_codes(conditions: Conditions) -> list[int]:
    """Return every number that could be the trigger code of a condition."""
    keys = {
        spelling
        for name in fitted_conditions(conditions).values()
        for part in _parts(name, ())
        for spelling in _spellings(part)
    }
    codes = [int(key) for key in keys if _NUMBER.fullmatch(key)]
    is_roving = keys.issuperset(_ROVING_CODES)
    return [*codes, *range(DEVIANT_CODE, DEVIANT_CODE + len(REPETITIONS) + 1)] if is_roving else codes


def standard_last(labels: Sequence[str]) -> list[int]:
    """Return the positions of ``labels`` in order, but for the standard's, which comes last."""
    standard = _matches(STANDARD, labels)
    return sorted(range(len(labels)), key=lambda index: labels[index] in standard)


def _pooled(evokeds: Sequence[mne.Evoked]) -> mne.Evoked:
    try:
        return mne.combine_evoked(mne.equalize_channels(list(evokeds)), "nave")
    except (AssertionError, ValueError):
        raise InputError("The averages that are pooled into one condition cover different times.") from None


def _missing(name: str, role: str, labels: Sequence[str]) -> MissingConditionError:
    setting = role if role in (DEVIANT, STANDARD) else "others"
    hint = suggest(name, labels) if labels else "It has no labels or triggers that recur."
    return MissingConditionError(
        f"The recording has no condition '{name}' (meg_dcm.conditions.{setting}). {hint}"
    )


def _parts(name: str, labels: Sequence[str]) -> list[str]:
    """Split a pooled condition such as ``2+3``, unless that is a label itself, as EGI's ``dev+`` is."""
    if name in labels:
        return [name]
    parts = [part.strip() for part in re.split(r" \+ " if " + " in name else "[+,;|]", name)]
    return parts if all(parts) else [name]


def _matches(name: str, labels: Sequence[str]) -> list[str]:
    """Return the labels that a name stands for: itself, else those with its tags, as ``deviant/high``."""
    for spelling in _spellings(name):
        tags = _tags(spelling)
        is_code = bool(_NUMBER.fullmatch(spelling))
        same = [label for label in labels if _tags(label) == tags]
        if len(same) > 1 and not is_code:  # punctuation alone may tell two apart
            same = [label for label in same if label.strip().casefold() == name.strip().casefold()] or same
        if same:
            return same
        wanted = [tags, *({prefix + spelling} for prefix in _CODE_PREFIXES if is_code)]
        tagged = [label for label in labels if any(one <= _tags(label) for one in wanted)]
        if is_code and len(tagged) > 1:  # a button's code may be a tone's too
            raise InputError(
                f"The code {spelling} is ambiguous: it could be {' or '.join(map(repr, tagged[:4]))}. "
                "Give one in full in meg_dcm.conditions, or join them with +."
            )
        if tagged:
            return tagged
    return []


def _names_a_repetition(label: str) -> bool:
    return any(tag.startswith("repetition") for tag in _tags(label))


def _spellings(name: str) -> tuple[str, ...]:
    key = "/".join(sorted(_tags(name)))
    if key in map(_key, REPETITIONS):
        return key, str(DEVIANT_CODE + int(key.removeprefix("repetition")))
    return key, *_ALSO_CALLED.get(key, ())


@lru_cache(maxsize=4096)
def _tags(label: str) -> frozenset[str]:
    return frozenset(_key(tag) for tag in label.split("/") if tag.strip()) or frozenset({label})


def _key(tag: str) -> str:
    """Spell alike ``7``, ``007`` and ``7.0``, or ``REP5`` and ``repetition 5``."""
    if number := _NUMBER.fullmatch(tag):
        return str(int(number[1]))
    if re.fullmatch(r"[\d.\s+-]+", tag):  # without its point, 2.5 would be 25
        return tag.strip()
    key = re.sub(r"(?<=[a-z])0+(?=\d+$)", "", name_key(tag) or tag)
    return re.sub(r"^rep(?=\d+$)", "repetition", key)
