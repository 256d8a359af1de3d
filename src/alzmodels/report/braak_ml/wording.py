"""The reader's words for models, sets, features and outcomes, which the figures and the text share."""

import re
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from alzmodels.braak.options import ALL
from alzmodels.braak.reading.region_names import words_of
from alzmodels.braak.reading.scans import Scans
from alzmodels.braak.reading.tracers import FAMILIES, family_of
from alzmodels.report.numbers import decimals_for, listed, with_interval

PAPER = "Bhattarai et al. (2023), Brain Informatics 10:33, who studied amyloid PET by Braak stage"
MODEL_NAMES = {
    "mean": "Average outcome",
    "covariates": "Covariates",
    "global": "+ global level",
    "ridge": "+ regions, linear",
    "svr": "+ regions, SVR",
    "ann": "+ regions, network",
    "svr_paper": "SVR as published",
    "ann_paper": "Network as published (optimistic)",
}
_YES = ("yes", "y", "true", "1")
MODELS_IN_PROSE = {
    "ridge": "the linear model",
    "svr": "support vector regression",
    "ann": "the neural network",
}


def group_label(group: str) -> str:
    return {
        "mci": "MCI",
        "cn": "CN",
        "ad": "AD",
        "control": "controls",
        "all": "everyone",
        "": "no diagnosis",
    }.get(group, group)


def people_in(count: int, group: str) -> str:
    known = {
        ALL: "people",
        "mci": "people with MCI",
        "dementia": "people with dementia",
        "control": "controls",
    }
    return f"{count:,} {known.get(group, f'people in the group {group}')}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def interval(row: pd.Series, name: str, style: str | None = None) -> str:
    """Return ``0.52 (0.10 to 0.78)`` from the columns ``name``, ``name_lower`` and ``name_upper``.

    Without a ``style``, all three get the decimals that the interval's width calls for.
    """
    if pd.isna(row.get(name)):
        return ""
    lower, upper = row[f"{name}_lower"], row[f"{name}_upper"]
    return with_interval(row[name], lower, upper, style or decimals_for((upper - lower) / 2))


def rho(row: pd.Series, name: str = "rho") -> str:
    return interval(row, name, ".2f")


@dataclass(frozen=True)
class Words:
    """What one study's things are called. ``target`` is a saved model's name for its outcome."""

    scans: Scans
    target: str = ""

    @property
    def _column(self) -> str:
        return (self.target or self.scans.target).replace("_", " ")

    @property
    def outcome(self) -> str:
        if not self.scans.classes:
            return self._column
        absent, present = map(group_label, self.scans.classes)
        return f"'{self._column}'" if present in _YES else f"{self._column} ({present} against {absent})"

    @property
    def event(self) -> str:
        """What a yes-or-no outcome's probability is of."""
        present = group_label((self.scans.classes or ("",))[-1])
        if present in _YES:
            return self.outcome
        return present if present.isupper() else f"{self._column} being {present}"

    @property
    def unit(self) -> str:
        """The unit of an error or an effect."""
        return "probability" if self.scans.classes else self.outcome

    @property
    def accuracy(self) -> tuple[str, str]:
        """The leading score's column, and its name."""
        return ("auc", "AUC") if self.scans.classes else ("r2", "R²")

    @cached_property
    def measure(self) -> str:
        """Such as ``SUVR``; empty where the columns' names do not say."""
        features = self.scans.features
        shared = set.intersection(*(set(words_of(name)) for name in features.values))
        words = features.measure.split("_") if features.measure else sorted(shared)
        found = next((word for word in words if re.search("suvr|dvr|bp$|thickness|volume", word)), "")
        return "SUVR" if "suvr" in found else "DVR" if re.search("dvr|bp", found) else found

    @property
    def subject(self) -> str:
        """What was measured, as the singular subject of a sentence."""
        features = self.scans.features
        named = {FAMILIES.get(word) for word in (features.measure or "").split("_")}
        families = {*features.families, *map(family_of, self.scans.options.tracer or ()), *named} - {None}
        if families:
            return f"{listed(sorted(map(str, families)))} PET"
        if self.measure.isupper():
            return "PET"
        return f"regional {self.measure}" if self.measure else "the table of measures"

    @property
    def are_regions(self) -> bool:
        return bool(self.scans.features.places or self.measure)

    @property
    def covariates(self) -> str:
        return listed([name.replace("_", " ") for name in self.scans.covariates])

    def feature(self, name: str) -> str:
        return self.scans.features.labels.get(name, name)

    def features(self, name: str) -> str:
        """Name a set of features."""
        if name == ALL:
            return "All regions" if self.are_regions else "All measures"
        return f"Braak {name}" if re.fullmatch("[IV]+(-[IV]+)?", name) else capital(name.replace("_", " "))
