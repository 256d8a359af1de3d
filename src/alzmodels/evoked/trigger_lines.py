"""The codes on one trigger channel, whether it is pulsed or held, inverted, offset or shared with buttons."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

LOW_BYTE = 0xFF
_SETTLING_S = 0.002  # the bits of one code may switch this far apart
_MIDWAY = 0.4  # resampling leaves a value near the middle of an edge
_HELD_S = 0.2
_SELDOM = 0.2
_MICRO = 1e6
_TRIGGER_NAME = re.compile(r"(sti|stim|status|trig|trigger|marker|event|ttl|uppt)s?[ _-]?\d*", re.IGNORECASE)


@dataclass(frozen=True)
class Pulses:
    """A channel's events.

    Attributes
    ----------
    codes
        Three readings of each, which agree on a channel that rests at zero: the ``bits`` that differ from
        rest, the channel's ``level``, and the size of its ``step`` from rest.
    other_lines
        How often each bit rose that belongs to something else, such as a button.
    """

    samples: np.ndarray
    codes: dict[str, np.ndarray]
    other_lines: dict[int, int]


@dataclass(frozen=True)
class _States:
    """A channel as its successive values, and the first sample of each followed by the end."""

    edges: np.ndarray
    values: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.edges)

    def masked(self, mask: int) -> Self:
        values = self.values & mask
        changes = np.flatnonzero(np.diff(values, prepend=~values[0]))
        return type(self)(np.append(self.edges[changes], self.edges[-1]), values[changes])

    def settled(self, longest: int, held_from: int | None = None) -> Self:
        """Count a brief value on the way from one to another as the second.

        On a line whose codes are held, every brief value is such a one, but for its rest, ``held_from``.
        """
        before, now, after = self.values[:-2], self.values[1:-1], self.values[2:]
        if held_from is None:
            low, high = np.minimum(before, after), np.maximum(before, after)
            some_bits = (low & ~now == 0) & (now & ~high == 0)
            between = some_bits | (np.abs(2 * now - low - high) < _MIDWAY * (high - low))
        else:
            between = now != held_from
        kept = np.flatnonzero(
            np.r_[True, ~between | (self.lengths[1:-1] > longest), True][: len(self.values)]
        )
        return type(self)(self.edges[[0, *(kept + 1)]], self.values[kept]).masked(-1)

    def usual(self) -> int:
        """Return the value that the line comes back to most often; of equals, the one kept longest."""
        values, which, visits = np.unique(self.values, return_inverse=True, return_counts=True)
        return int(values[np.argmax(np.bincount(which, self.lengths) * (visits >= 0.9 * visits.max() - 1))])


def is_named_trigger(name: str) -> bool:
    """Many formats type every channel as EEG, so that only its name shows a trigger channel."""
    return bool(_TRIGGER_NAME.fullmatch(name))


def whole_numbers(line: np.ndarray) -> np.ndarray:
    """Return a channel's codes, though stored as floats or microvolts; or 0 and 1 for an analogue line."""
    line = np.nan_to_num(line)
    middle = (line.min() + line.max()) / 2
    away = line[line != np.median(line)]
    for scale in (1.0, _MICRO):
        if (
            0.5 < scale * np.ptp(line) < 2**32
            and np.mean(np.abs((scale * away + 0.5) % 1 - 0.5) < 0.05) > 0.5
        ):
            return np.rint(scale * line).astype(np.int64)
    return (line > middle).astype(np.int64)


def find_pulses(line: np.ndarray, sfreq_hz: float, expected: Sequence[int], mask: int = -1) -> Pulses:
    """Read a channel of whole numbers. ``expected`` are the codes of interest, if they are known."""
    width = 16 if -(2**15) <= line.min() < 0 else 32  # Elekta stores its 16th line as a sign
    recorded = _States(np.arange(len(line) + 1), line).masked(mask & (2**width - 1))
    settling = max(1, int(_SETTLING_S * sfreq_hz))
    wanted = int(np.bitwise_or.reduce(np.abs(expected))) if len(expected) else LOW_BYTE
    port = LOW_BYTE | (2 ** wanted.bit_length() - 1)

    rest, held = _rest(recorded, wanted, port, settling, sfreq_hz)
    settled = recorded.settled(settling)
    spared = wanted | (_steady_bits(settled.masked(port), rest & port, port, sfreq_hz) if held else 0)
    others = _other_lines(settled, rest, wanted, spared)
    own = ~sum(others)
    rest &= own
    states = recorded.masked(own).settled(settling, rest if held else None)

    active = states.values ^ rest
    before, now, after = active[:-1], active[1:], np.append(active[2:], 0)
    if held:
        starts, bits = now != 0, now
    else:
        overlaps = (now & before == before) & (after != 0)  # two pulses would not end together
        starts, bits = now & ~before != 0, np.where(overlaps, now ^ before, now)
    bits = bits[starts]
    level = _signed(bits ^ rest, width)
    codes = {"bits": bits, "level": level, "step": np.abs(level - _signed(rest, width))}
    return Pulses(states.edges[1:-1][starts], codes, others)


def _rest(recorded: _States, wanted: int, port: int, settling: int, sfreq_hz: float) -> tuple[int, bool]:
    """Return the value that means no code, and whether codes are held rather than pulsed.

    The wanted bits are judged alone, since other lines cut their pulses into pieces.
    """
    own = recorded.masked(wanted).settled(settling)
    usual = own.usual()
    weights = recorded.lengths * (recorded.values & wanted == usual)
    others = sum(
        bit
        for bit in _bits_of(recorded.values, wanted)
        if weights @ (recorded.values & bit != 0) > weights.sum() / 2
    )
    away, seen = own.values != usual, recorded.values & port
    mostly_high = ((others | usual) & port).bit_count() >= port.bit_count() - 1
    idle = port if (port in seen or mostly_high) and 0 not in seen else 0
    brief = not away.any() or np.median(own.lengths[away]) < _HELD_S * sfreq_hz
    if brief or (usual == idle & wanted and np.mean(away[:-1] & away[1:]) < _SELDOM):
        return others | usual, False
    return others & ~port | idle, True


def _steady_bits(states: _States, rest: int, port: int, sfreq_hz: float) -> int:
    """Return the bits of a port whose switching leaves no brief values, as that of a held code's does not."""
    brief = (states.lengths < _HELD_S * sfreq_hz) & (states.values != rest)
    beside_brief, switched = brief[:-1] | brief[1:], states.values[:-1] ^ states.values[1:]
    # Where several bits switch at once, the brief value may be another's doing.
    return port & ~sum(
        bit
        for bit in _bits_of(switched, ~port)
        if np.sum(beside_brief & (switched == bit)) > _SELDOM * np.sum(switched == bit)
    )


def _bits_of(values: np.ndarray, excluded: int) -> list[int]:
    present = int(np.bitwise_or.reduce(values)) & ~excluded
    return [2**place for place in range(present.bit_length()) if present >> place & 1]


def _other_lines(states: _States, rest: int, wanted: int, spared: int) -> dict[int, int]:
    """Return the bits that overlap the wanted ones but switch at their own times, and their counts.

    The bits of a further code, such as 5 beside 1 and 2, switch together.
    """
    active = states.values ^ rest
    code = active & wanted
    code_changes = np.diff(code) != 0
    others = {}
    for bit in _bits_of(active, spared):
        on = active & bit != 0
        both = on & (code != 0)
        overlapping, changes = both[:-1] | both[1:], on[:-1] != on[1:]
        apart, together = overlapping & (changes != code_changes), overlapping & changes & code_changes
        if 2 * apart.sum() > together.sum():
            others[bit] = int(np.sum(changes & on[1:]))
    return others


def _signed(values: np.ndarray | int, width: int) -> np.ndarray:
    return np.where(values >= 2 ** (width - 1), values - 2**width, values)
