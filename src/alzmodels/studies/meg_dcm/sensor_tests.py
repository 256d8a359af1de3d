"""The classical test of one group analysis, on the mismatch amplitudes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from alzmodels.errors import InputError
from alzmodels.evoked import statistics
from alzmodels.evoked.conditions import DEVIANT
from alzmodels.evoked.statistics import Comparison
from alzmodels.options import Method
from alzmodels.studies.meg_dcm.analyses import MIN_PEOPLE, Design
from alzmodels.studies.meg_dcm.ready_made import beyond_reference
from alzmodels.studies.meg_dcm.sensor_amplitudes import (
    Measured,
    amplitude_column,
)
from alzmodels.studies.meg_dcm.sensor_designs import is_paired, places

_MOST_IMBALANCE = 0.35
_PUBLISHED_ONE_TAILED = ("diagnosis", "progression")  # that disease makes the response less negative


@dataclass(frozen=True)
class SensorEffect:
    """One tested column or contrast of a design, on one condition's amplitude.

    Attributes
    ----------
    comparison, with_outliers
        The test without the outlying people, and with them.
    p, p_corrected
        Two-tailed, unless the test is ``one_tailed``; and corrected for the number of the test's effects.
    """

    name: str
    condition: str
    comparison: Comparison
    with_outliers: Comparison
    p: float
    p_corrected: float
    shareable: bool


@dataclass(frozen=True)
class SensorTest:
    """One analysis of the amplitudes.

    Attributes
    ----------
    design
        Over the recordings that were used.
    points
        One row for each person in each arm: ``participant``, ``x`` (the arm's position, or the covariate)
        and the deviant's ``amplitude``.
    waveforms
        ``[point, time]``, over ``times_ms``.
    """

    design: Design
    unit: str
    paired: bool
    one_tailed: bool
    effects: tuple[SensorEffect, ...]
    points: pd.DataFrame
    times_ms: np.ndarray
    waveforms: np.ndarray

    @staticmethod
    def migrate(stored: dict[str, Any], version: int) -> dict[str, Any]:
        """Format 1 held one effect, on the deviant, and of the design only its name and kind."""
        design = {name: stored.pop(name) for name in ("name", "kind")}
        effect = {name: stored.pop(name) for name in ("comparison", "with_outliers", "p")}
        effect |= {"name": design["name"], "condition": "deviant", "p_corrected": effect["p"]}
        return stored | {"design": design, "effects": [effect]}

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def comparison(self) -> Comparison:
        """That of the first effect, which is the only one of two arms and two conditions."""
        return self.effects[0].comparison


def analyse_amplitudes(
    design: Design, frame: pd.DataFrame, measured: dict[int, Measured], method: Method
) -> SensorTest:
    """Test each effect of a design on each condition. ``frame`` has amplitudes and ``outlier`` marks."""
    paired, one_tailed = is_paired(design), method == "paper" and design.kind in _PUBLISHED_ONE_TAILED
    used = _usable(design, frame["amplitude"].where(~frame["outlier"]), paired)
    if design.kind in ("crossover", "progression"):
        _refuse_confounded(used, frame)
    effects = []
    for condition in dict.fromkeys(name for row in used.rows for name in measured[row].mismatches):
        amplitudes = frame[amplitude_column(condition)]
        kept = _usable(design, amplitudes.where(~frame["outlier"]), paired)
        found = dict(_test(kept, amplitudes, paired, method))
        with_outliers = dict(_test(_usable(design, amplitudes, paired), amplitudes, paired, method))
        withheld = _compared(kept, paired).withheld
        for name, comparison in found.items():
            tail = comparison.p / 2 if comparison.t > 0 else 1 - comparison.p / 2
            p = tail if one_tailed else comparison.p
            effects.append(
                SensorEffect(name, condition, comparison, with_outliers[name], p, p, name not in withheld)
            )
    if not effects or effects[0].condition != DEVIANT:
        each = " in each arm" * bool(design.arms)
        raise InputError(f"It needs the amplitudes of {MIN_PEOPLE} people{each}.")
    corrected = statistics.holm(np.array([effect.p for effect in effects]))

    compared = _compared(used, paired)
    if np.unique(places(compared)).size < len(design.arms):
        note = f"An arm with the amplitudes of fewer than {MIN_PEOPLE} people is left out."
        used = replace(used, notes=(*used.notes, note))
    own = frame.loc[compared.rows].assign(x=places(compared))
    if not paired:
        own["x"] = own.groupby("participant")["x"].transform("first" if design.arms else "mean")
    times_s = measured[own.index[0]].responses.times_s
    waveforms = [measured[row].resampled(measured[row].mismatches[DEVIANT], times_s) for row in own.index]
    return SensorTest(
        design=used,
        unit=own["unit"].iloc[0],
        paired=paired,
        one_tailed=one_tailed,
        effects=tuple(replace(one, p_corrected=p) for one, p in zip(effects, corrected, strict=True)),
        points=own.groupby(["participant", "x"], as_index=False)["amplitude"].mean(),
        times_ms=1e3 * times_s,
        waveforms=pd.DataFrame(waveforms, own.index)
        .groupby([own["participant"], own["x"]])
        .mean()
        .to_numpy(),
    )


def _usable(design: Design, amplitudes: pd.Series, paired: bool) -> Design:
    """Keep the recordings that have an amplitude, in arms that have enough people for a test."""
    design = design.keeping(amplitudes.notna().to_numpy())
    if not design.arms:
        return design
    compared = _compared(design, paired)
    sizes = pd.Series(compared.question.people).groupby(places(compared)).nunique()
    enough = np.isin(places(design), sizes.index[sizes >= MIN_PEOPLE])
    return design.keeping(amplitudes.index.isin(design.rows[enough]))


def _compared(design: Design, paired: bool) -> Design:
    """Keep, of a paired design, the people in whom the tested effect shows."""
    if not paired or not design.rows.size:
        return design
    tested = design.question.design[list(design.question.tested)]
    changes = (tested.groupby(design.question.people).transform("nunique") > 1).any(axis=1).to_numpy()
    return design.keeping(np.isin(np.arange(design.rows.max() + 1), design.rows[changes]))


def _refuse_confounded(design: Design, frame: pd.DataFrame) -> None:
    """Where most people had the drug at follow-up, a test that ignores time cannot tell the two apart."""
    if {"years", "drug"} <= {name.partition("[")[0] for name in design.question.design}:
        return
    other = frame["follow_up"] if design.kind == "crossover" else beyond_reference(frame["drug"])
    by_arm = other[design.rows].astype(float).groupby([design.question.people, places(design) > 0]).mean()
    by_arm = by_arm.unstack().reindex(columns=[False, True]).to_numpy()
    if abs(pd.Series(by_arm[:, 1] - by_arm[:, 0]).mean()) > _MOST_IMBALANCE:
        raise InputError("Drug and time change together within people, and a paired test cannot part them.")


def _test(
    design: Design, amplitudes: pd.Series, paired: bool, method: Method
) -> Iterator[tuple[str, Comparison]]:
    """Yield each tested column and contrast whose arms are both there."""
    question = design.question
    if question.n_people < MIN_PEOPLE:
        return
    # Like sessions of one person give one value, or they would pass for independent evidence.
    keys = [question.people, *(question.design.to_numpy().T if paired else ())]
    values = amplitudes[design.rows].groupby(keys).mean().to_numpy()
    matrix = question.design.groupby(keys).mean().to_numpy()
    people = pd.Series(question.people).groupby(keys).first().to_numpy()
    arms = pd.Series(places(design) * bool(design.arms)).groupby(keys).first().to_numpy(int)
    for name, weights in ({name: {name: 1.0} for name in question.tested} | question.contrasts).items():
        pair = design.pairs.get(name, (0,))
        if not np.isin(pair, arms).all():
            continue
        contrast = np.array([weights.get(column, 0.0) for column in question.design])
        if paired:
            yield name, statistics.within_people(matrix, values, contrast, people)
            continue
        centred = np.column_stack([matrix[:, 0], matrix[:, 1:] - matrix[:, 1:].mean(axis=0)])
        found = statistics.between_people(centred, values, contrast, arms * (method == "default"))
        if design.arms:
            yield name, replace(found, n=int(np.isin(arms, pair).sum()))
        elif name == question.design.columns[0]:
            yield name, found
        else:
            yield name, replace(found, effect_size=found.t / np.hypot(found.t, np.sqrt(found.dof)))
