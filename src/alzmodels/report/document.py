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
    """One check on whether to trust the result. ``check`` states what should hold, in the reader's words."""

    check: str
    status: Literal["pass", "caution", "fail"]
    detail: str


@dataclass(frozen=True)
class Card:
    """One person or recording on the participant pages. The name is text, so a browser's search finds it.

    ``facts`` are short labelled values. A ``verdict`` stands beside the name.
    """

    name: str
    facts: Mapping[str, str] = field(default_factory=dict)
    blocks: Sequence[str | Listing | Picture] = ()
    verdict: Verdict | None = None


Block: TypeAlias = str | Listing | Picture | Card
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
        A few sentences in the reader's words, each with its uncertainty. The first is the answer, which
        opens the page: keep it to about fifty words.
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
    subtitle
        What was analysed, and the paper that the analysis comes from.
    caveat
        A sentence that ends the line on whether to trust the answer, such as what this study could detect.
    headline
        The three to five numbers by which runs are compared in MLflow.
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
    subtitle: str = ""
    caveat: str = ""
    headline: Mapping[str, float] = field(default_factory=dict)

    def checks(self, status: str) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == status]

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
