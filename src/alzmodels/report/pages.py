"""Writes reports to a folder: self-contained HTML, figures and CSV tables."""

import base64
import json
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from alzmodels.folders import own_folder
from alzmodels.options import StudyOptions
from alzmodels.privacy import SMALLEST_GROUP
from alzmodels.report.document import ESTIMATE_COLUMNS, Card, Listing, ParticipantPages, Picture, Report
from alzmodels.report.provenance import FORMAT_VERSION, all_settings, shareable_settings, versions
from alzmodels.tables import write_csv

_KEPT_WHOLE = re.compile(r"(\([^\s()]+ to [^\s()]+\)|\bp [=<] [\d.]+)")  # an interval, or a p-value


def write_report(report: Report, folder: Path) -> list[Path]:
    """Write the group-level files and return their paths, with that of ``report.html`` last."""
    record = {
        "format_version": FORMAT_VERSION,
        "written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "synthetic": report.synthetic,
        "settings": shareable_settings(report.settings),
        "inputs": report.fingerprints,
        "versions": versions(),
    }
    estimates = labelled_estimates(report.estimates, report.settings)
    pictures = [
        block for section in report.sections for block in section.blocks if isinstance(block, Picture)
    ]
    files = {
        f"figures/{_file_name(picture.name)}.{suffix}": content
        for picture in pictures
        for suffix, content in (("png", picture.png), ("pdf", picture.pdf))
    }
    files["run.json"] = json.dumps(record, indent=1).encode()
    files["report.html"] = _render("report.html", page=report, record=record, smallest_group=SMALLEST_GROUP)
    with own_folder(folder, "report", private=False) as scratch:
        tables = _write_tables({"estimates": estimates, **report.tables}, scratch)
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)
    return [folder / name for name in (*tables, *files)]


def labelled_estimates(estimates: pd.DataFrame, settings: StudyOptions) -> pd.DataFrame:
    """``estimates.csv`` travels without the page, so it carries the page's labels."""
    labelled = estimates.assign(synthetic=settings.data is None)
    if "method" not in labelled:
        labelled["method"] = settings.method
    return labelled[ESTIMATE_COLUMNS + [name for name in labelled if name not in ESTIMATE_COLUMNS]]


def write_participant_pages(pages: ParticipantPages, folder: Path) -> None:
    with own_folder(folder, "participants") as scratch:
        _write_tables(pages.tables, scratch)
        html = _render("participants.html", page=pages, settings=all_settings(pages.settings))
        (scratch / "participants.html").write_bytes(html)


def _write_tables(tables: Mapping[str, pd.DataFrame], folder: Path) -> list[str]:
    names = [f"{_file_name(name)}.csv" for name in tables]
    for name, frame in zip(names, tables.values(), strict=True):
        write_csv(frame, folder / name)
    return names


def _file_name(name: str) -> str:
    """A name may hold a user's label, which must not steer the path."""
    return re.sub(r"[^\w-]", "_", name)[:100]


def _render(template: str, **context: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("alzmodels.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {
        "cell": _cell,
        "pieces": _KEPT_WHOLE.split,
        "base64": lambda content: base64.b64encode(content).decode(),
    }
    environment.tests |= {
        "picture": lambda block: isinstance(block, Picture),
        "card": lambda block: isinstance(block, Card),
        "listing": lambda block: isinstance(block, Listing),
        "unbroken": lambda value: bool(re.search(r"\S{16}", str(value))),  # may not fit on paper in one piece
        "quantity": lambda value: isinstance(value, Real) and not isinstance(value, bool),
    }
    return environment.get_template(template).render(context).encode()


def _cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, Integral):
        return f"{value:,}"
    if not isinstance(value, float | np.floating):
        return str(value)
    size = abs(float(value))
    if math.isnan(size):
        return ""
    return f"{value:,.0f}" if 1000 <= size < 1e9 else f"{value:z.{4 if size >= 1 else 3}g}"
