"""What MLflow is told about one run of an analysis. All of it is group-level."""

import math
import os
import re
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

from alzmodels import __version__
from alzmodels.options import StudyOptions
from alzmodels.report.provenance import FORMAT_VERSION, shareable_settings

if TYPE_CHECKING:
    from alzmodels.report.document import Report

HEADLINE_PREFIX = "_"  # sorts before every other metric

_MAX_NAME, _MAX_VALUE = 250, 6000  # MLflow's limits
_ONE_WORD = re.compile(r"[\w.+-]{1,40}")  # anything longer, such as a row filter, could name a participant


def _now_ms() -> int:
    return int(time.time() * 1000)


@dataclass
class Record:
    """The whole state of a run, so that a store which takes over late misses nothing.

    ``changes`` has a few words for each parameter that is not at its default, and ``data`` for the input.
    """

    analysis: str
    tags: dict[str, str]
    params: dict[str, str]
    changes: dict[str, str]
    data: str
    metrics: dict[str, float] = field(default_factory=dict)
    artifacts: dict[Path, str | None] = field(default_factory=dict)  # each file's folder in the store
    status: str = "RUNNING"
    started_ms: int = field(default_factory=_now_ms)
    ended_ms: int | None = None
    key: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def start(cls, analysis: str, settings: StudyOptions) -> Self:
        tags = {
            "data": "synthetic" if settings.data is None else "own",
            "alzmodels.version": __version__,
            "alzmodels.format_version": str(FORMAT_VERSION),
            "alzmodels.host": socket.gethostname(),
            "alzmodels.process": str(os.getpid()),
        }
        shareable = shareable_settings(settings)
        changes = dict(_changes(settings.model_dump(exclude_defaults=True, exclude={"data"}), shareable))
        return cls(analysis, tags, _params(shareable), changes, _input_name(settings.data, shareable["data"]))

    def add_report(self, report: "Report", files: Sequence[Path], folder: Path) -> None:
        """Add a report's numbers and the ``files`` that it wrote below ``folder``."""
        self.params |= _params({f"input.{role}": digest for role, digest in report.fingerprints.items()})
        self.metrics = _metrics(report)
        self.artifacts = {file: "/".join(file.relative_to(folder).parent.parts) or None for file in files}
        if report.fingerprints and not report.synthetic:
            self.data += f" {next(iter(report.fingerprints.values()))[:6]}"

    def end(self, status: str) -> None:
        self.status, self.ended_ms = status, _now_ms()

    def name(self, last_params: Mapping[str, str]) -> str:
        """Lead with what differs from the last run, since MLflow cuts a long name short."""

        def is_as_before(name: str) -> bool:
            return last_params.get(name) == self.params.get(name)

        inputs = [name for name in self.params if name == "data" or name.startswith("input.")]
        is_same_input = not last_params or all(map(is_as_before, inputs))
        parts = [(is_as_before(name), words) for name, words in self.changes.items()]
        parts = [*(parts or [(True, "defaults")]), (is_same_input, self.data)]
        return ", ".join(words for _, words in sorted(parts, key=lambda part: part[0]))[:_MAX_NAME]


def _changes(
    changed: dict[str, Any], shareable: Mapping[str, str], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    for key, value in changed.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value:
            yield from _changes(value, shareable, f"{name}.")
            continue
        text = shareable.get(name, "")
        if isinstance(value, Path):
            text = Path(text).name
        elif isinstance(value, tuple):
            text = "+".join(map(str, value)) or "none"
        yield _name(name), f"{name}={text}" if _ONE_WORD.fullmatch(text) else name


def _input_name(data: Path | None, shareable_text: str) -> str:
    if data is None:
        return "synthetic data"
    if shareable_text == str(data):
        return data.name
    return "folder" if data.is_dir() else "file"  # its fingerprint follows


def _metrics(report: "Report") -> dict[str, float]:
    values = {f"{HEADLINE_PREFIX}{name}": _rounded(value) for name, value in report.headline.items()}
    values |= {
        "failed_checks": sum(verdict.status == "fail" for verdict in report.verdicts),
        **report.metrics,
    }
    for row in report.estimates.itertuples():
        name = f"{row.analysis}/{row.term}"
        values |= {name: row.estimate, f"{name}/lower": row.lower, f"{name}/upper": row.upper}
    return {
        _name(name): float(value)
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    }


def _rounded(value: float) -> float:
    """MLflow shows every digit that fits in a column. The other metrics keep them all."""
    return value if float(value).is_integer() else float(f"{value:.3g}")


def _params(values: Mapping[str, str]) -> dict[str, str]:
    return {_name(name): value[:_MAX_VALUE] for name, value in values.items()}


def _name(text: str) -> str:
    """Spell a name in the characters that MLflow accepts on every system, and that make no odd path."""
    parts = re.sub(r"[^\w./ -]", "_", text.replace(":", ".")).split("/")
    return "/".join(part.strip(".") or "_" for part in parts)[:_MAX_NAME]
