"""Which of a file's labels are the deviant, the standard and the roving paradigm's repetitions."""

import re
from collections.abc import Sequence

from alzmodels.errors import InputError, suggest
from alzmodels.evoked.options import Conditions
from alzmodels.tables import name_key

DEVIANT, STANDARD = "deviant", "standard"
DEVIANT_CODE = 100
"""The first tone of a train. Repetition n has this code plus n."""
REPETITIONS = tuple(f"repetition {number}" for number in range(1, 11))

_ROVING_CODES = ("100", "105")
_ALSO_CALLED = {DEVIANT: ("dev", _ROVING_CODES[0]), STANDARD: ("std", "repetition5", _ROVING_CODES[1])}


def find_conditions(labels: Sequence[str], conditions: Conditions) -> dict[str, int]:
    """Return the position in ``labels`` of the deviant, the standard, then any repetitions."""
    keys = [_key(label) for label in labels]
    found = {}
    for role, name in ((DEVIANT, conditions.deviant), (STANDARD, conditions.standard)):
        key = next((spelling for spelling in _spellings(name) if spelling in keys), None)
        if key is None:
            hint = suggest(name, labels) if labels else "It has no labels or triggers at all."
            raise InputError(f"The recording has no condition '{name}' (meg_dcm.conditions.{role}). {hint}")
        if keys.count(key) > 1:
            raise InputError(f"The recording has {keys.count(key)} conditions named '{name}'. Keep one.")
        found[role] = keys.index(key)
    if found[DEVIANT] == found[STANDARD]:
        raise InputError("meg_dcm.conditions names one condition as both the deviant and the standard.")
    # In another paradigm, the codes after 100 may be further deviants.
    coded = (keys[found[DEVIANT]], keys[found[STANDARD]]) == _ROVING_CODES
    for number, repetition in enumerate(REPETITIONS, start=1):
        key = str(DEVIANT_CODE + number) if coded else _key(repetition)
        if keys.count(key) == 1:
            found[repetition] = keys.index(key)
    return found


def standard_last(labels: Sequence[str]) -> list[int]:
    """Return the positions of ``labels`` in order, but for the standard's, which comes last."""
    keys = [_key(label) for label in labels]
    standard = next((spelling for spelling in _spellings(STANDARD) if spelling in keys), None)
    return sorted(range(len(keys)), key=lambda index: keys[index] == standard)


def _spellings(name: str) -> tuple[str, ...]:
    return _key(name), *_ALSO_CALLED.get(_key(name), ())


def _key(label: str) -> str:
    """Spell alike ``7`` and BrainVision's ``Stimulus/S  7``, or ``REP5`` and ``repetition 5``."""
    key = re.sub(r"^(?:stimuluss)?0*(\d+)$", r"\1", name_key(label))
    return re.sub(r"^rep(?:etition)?0*(\d+)$", r"repetition\1", key)
