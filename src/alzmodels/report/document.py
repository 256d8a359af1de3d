"""What a report is made of. Every string is plain text: the page escapes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import pandas as pd

from alzmodels.folders import fingerprint
from alzmodels.options import StudyOptions

ESTIMATE_COLUMNS = ["analysis", "term", "estimate", "lower", "upper"]


@dataclass(frozen=True)
class Picture:
    """A drawn figure. ``name`` is its file name; ``pdf`` is empty for figures of single people."""

    name: str
    caption: str
    png: bytes = field(repr=False)
    pdf: bytes = field(repr=False)

    def _repr_png_(self) -> bytes:
        return self.png


@dataclass(frozen=True)
class Listing:
    """A table on a page. The frame's index is not shown, and floats are rounded for display."""

    caption: str
    frame: pd.DataFrame


@dataclass(frozen=True)
class Verdict:
    """One check on whether to trust the result. Failed checks open the page."""

    check: str
    status: Literal["pass", "caution", "fail"]
    detail: str


Block: TypeAlias = str | Listing | Picture
"""A string is one paragraph."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """The group-level account of one run. It is shared and logged, so it names no participant.

    Attributes
    ----------
    findings
        A few sentences, each with its uncertainty.
    sections
        Results, then exclusions, then methods. Settings, fingerprints and versions are appended.
    estimates
        Becomes ``estimates.csv``; starts with `ESTIMATE_COLUMNS`, and (analysis, term) is unique.
        Each row is also an MLflow metric.
    inputs
        The files read, by role. Only the role and a fingerprint are shown.
    metrics
        Further MLflow metrics, such as diagnostics, under names that do not change between runs.
    tables
        Further group-level tables (posteriors, importances), saved and logged as ``<name>.csv``.
    """

    title: str
    settings: StudyOptions
    findings: Sequence[str]
    verdicts: Sequence[Verdict]
    sections: Sequence[Section]
    estimates: pd.DataFrame
    inputs: Mapping[str, Sequence[Path]]
    metrics: Mapping[str, float] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def synthetic(self) -> bool:
        return self.settings.data is None

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        return {role: fingerprint(paths) for role, paths in self.inputs.items() if paths}


@dataclass(frozen=True)
class ParticipantPages:
    """Everything about single people: ``participants.html`` and each ``<name>.csv``. Never logged."""

    title: str
    settings: StudyOptions
    sections: Sequence[Section]
    tables: Mapping[str, pd.DataFrame]
