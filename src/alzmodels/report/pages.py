"""Writes reports to a folder: self-contained HTML, figures and CSV tables."""

import base64
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from alzmodels.options import StudyOptions
from alzmodels.report.document import ESTIMATE_COLUMNS, Listing, ParticipantPages, Picture, Report
from alzmodels.report.provenance import FORMAT_VERSION, all_settings, shareable_settings, versions
from alzmodels.storage import atomic_path
from alzmodels.tables import write_csv


def write_report(report: Report, folder: Path) -> list[Path]:
    """Write the group-level files and return their paths. ``report.html`` comes last, and marks success."""
    record = {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "synthetic": report.synthetic,
        "settings": shareable_settings(report.settings),
        "inputs": report.fingerprints,
        "versions": versions(),
    }
    estimates = labelled_estimates(report.estimates, report.settings)
    written = _write_tables({"estimates": estimates, **report.tables}, folder)
    for section in report.sections:
        for picture in (block for block in section.blocks if isinstance(block, Picture)):
            for suffix, content in (("png", picture.png), ("pdf", picture.pdf)):
                written.append(_write(content, folder / "figures" / f"{_file_name(picture.name)}.{suffix}"))
    written.append(_write(json.dumps(record, indent=1).encode(), folder / "run.json"))
    return [*written, _write(_render("report.html", page=report, record=record), folder / "report.html")]


def labelled_estimates(estimates: pd.DataFrame, settings: StudyOptions) -> pd.DataFrame:
    """``estimates.csv`` travels without the page, so it carries the page's labels."""
    labelled = estimates.assign(synthetic=settings.data is None)
    if "method" not in labelled:
        labelled["method"] = settings.method
    return labelled[ESTIMATE_COLUMNS + [name for name in labelled if name not in ESTIMATE_COLUMNS]]


def write_participant_pages(pages: ParticipantPages, folder: Path) -> None:
    _write_tables(pages.tables, folder)
    html = _render("participants.html", page=pages, settings=all_settings(pages.settings))
    _write(html, folder / "participants.html")


def _write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> list[Path]:
    paths = [folder / f"{_file_name(name)}.csv" for name in tables]
    for frame, path in zip(tables.values(), paths, strict=True):
        write_csv(frame, path)
    return paths


def _file_name(name: str) -> str:
    """A name may hold a user's label, which must not steer the path."""
    return re.sub(r"[^\w-]", "_", name)[:100]


def _write(content: bytes, path: Path) -> Path:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
    return path


def _render(template: str, **context: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("alzmodels.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"cell": _cell, "base64": lambda content: base64.b64encode(content).decode()}
    environment.tests |= {
        "picture": lambda block: isinstance(block, Picture),
        "listing": lambda block: isinstance(block, Listing),
        "quantity": lambda value: isinstance(value, Real) and not isinstance(value, bool),
    }
    return environment.get_template(template).render(context).encode()


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    size = abs(float(value))
    if math.isnan(size):
        return ""
    return f"{value:,.0f}" if 1000 <= size < 1e9 else f"{value:z.{4 if size >= 1 else 3}g}"
