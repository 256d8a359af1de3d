"""The kinds of entry in the data catalog. Only group-level figures and tables have a Kedro-Viz preview."""

import base64
import math
import pkgutil
import re
from functools import reduce
from io import BytesIO
from operator import or_
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Any, NewType, get_type_hints

from kedro.io import AbstractDataset, DatasetError

from alzmodels.errors import InputError, suggest
from alzmodels.folders import own_files
from alzmodels.report.numbers import number
from alzmodels.runtime import origins

if TYPE_CHECKING:
    import pandas as pd

    from alzmodels.report.document import ParticipantPages, Picture, Report

# Kedro-Viz goes by these types' names.
ImagePreview = NewType("ImagePreview", str)
TablePreview = NewType("TablePreview", dict)

_PREVIEW_PIXELS = 1100
_NO_TABLE = TablePreview(
    {"columns": ["No finished run has left such a table in this output_dir."], "data": []}
)

ABSENT = object()
"""What a step gives where this run has no such result. Kedro refuses to save None."""


class InputFile(AbstractDataset[None, Path | None]):
    """A file that the user names. Loads its path, or None when the setting is unset."""

    def __init__(self, filepath: str | None, metadata: dict[str, Any] | None = None) -> None:
        self.path = None if filepath is None else Path(filepath)
        self.metadata = metadata

    def load(self) -> Path | None:
        if self.path is None or self.path.exists():
            return self.path
        # Other files' names may be participants', so only a near miss is offered.
        siblings = [path.name for path in self.path.parent.glob(f"{self.path.name[0]}*")]
        hint = suggest(self.path.name, siblings, list_all=False)
        raise InputError(
            f"{self.path} does not exist. {hint or 'Relative paths start at the project folder.'}"
        )

    def save(self, data: None) -> None:
        raise DatasetError("Input files are never written.")

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self.path}


class _InFolder(AbstractDataset[Any, Any]):
    def __init__(self, path: str, metadata: dict[str, Any] | None = None) -> None:
        self.path, self.metadata = Path(path), metadata

    def _describe(self) -> dict[str, Any]:
        return {"filepath": self.path}

    def _exists(self) -> bool:
        return self.path.is_dir()


class Folder(_InFolder):
    """A folder that a node writes its own files to. Loads its path."""

    def load(self) -> Path:
        self.path.mkdir(parents=True, exist_ok=True)
        return self.path

    def save(self, data: None) -> None:
        raise DatasetError("A folder is an input: nodes write into it themselves.")


class Result(_InFolder):
    """A stored result; see `alzmodels.storage`. ``result_type`` names a class, or a field of a ``Study``."""

    def __init__(self, path: str, result_type: str, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(path, metadata)
        self.result_type = result_type
        self._just_saved: Any = None  # spares the next node the reading

    @property
    def python_type(self) -> Any:
        return _resolve_type(self.result_type)

    @property
    def is_worth_keeping(self) -> bool:
        """Whether it is neither a copy of the input nor a figure of the report."""
        layer = (self.metadata or {}).get("kedro-viz", {}).get("layer")
        return layer in ("models", "model_output")

    def load(self) -> Any:
        from alzmodels import storage

        if self._just_saved is ABSENT or origins.is_absent(self.path):
            return None
        return storage.load(self.path, self.python_type) if self._just_saved is None else self._just_saved

    def save(self, data: Any) -> None:
        """An absent result leaves the folder as it is: it may hold the very model that this run applies."""
        from alzmodels import storage

        origins.remove_stamp(self.path)
        if data is not ABSENT:
            storage.save(data, self.path)
        self._just_saved = data

    def _release(self) -> None:
        self._just_saved = None


def _resolve_type(name: str) -> Any:
    if " | " in name:
        return reduce(or_, map(_resolve_type, name.split(" | ")))
    if field := re.fullmatch(r"(.+\.Study)\.(\w+)", name):
        return get_type_hints(_resolve_type(field[1]))[field[2]]
    if generic := re.fullmatch(r"(\w+)\[(.+)\]", name):
        return GenericAlias(_resolve_type(generic[1]), tuple(map(_resolve_type, generic[2].split(", "))))
    return pkgutil.resolve_name(name if "." in name else f"builtins.{name}")


class Figures(Result):
    """Group-level figures, which Kedro-Viz previews one above the other."""

    def __init__(self, path: str, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(path, "list[alzmodels.report.document.Picture]", metadata)

    def preview(self) -> ImagePreview:
        from PIL import Image, ImageOps

        pictures: list[Picture] = (self.exists() and self.load()) or []
        bounds = (_PREVIEW_PIXELS, 2 * _PREVIEW_PIXELS)
        images = [ImageOps.contain(Image.open(BytesIO(picture.png)), bounds) for picture in pictures]
        sheet = Image.new("RGB", (_PREVIEW_PIXELS, sum(image.height for image in images) or 1), "white")
        top = 0
        for image in images:
            sheet.paste(image, (0, top))
            top += image.height
        sheet.save(png := BytesIO(), "png")
        return ImagePreview(base64.b64encode(png.getvalue()).decode())


class Estimates(Result):
    """The group-level estimates, which Kedro-Viz previews as the report in ``report_path`` gives them."""

    def __init__(self, path: str, report_path: str, metadata: dict[str, Any] | None = None) -> None:
        super().__init__(path, "pandas.DataFrame", metadata)
        self._report_path = Path(report_path)

    def preview(self) -> TablePreview:
        table = _shareable_tables(self._report_path).get("estimates.csv")
        return _NO_TABLE if table is None else TablePreview(table.to_dict(orient="split"))


def _shareable_tables(report_folder: Path) -> dict[str, "pd.DataFrame"]:
    """Return the report's own tables as text, rounded for the eye. The folder also holds people's tables."""
    import pandas as pd

    names = [name for name in own_files(report_folder, GroupReport.kind) if name.endswith(".csv")]
    tables = {name: pd.read_csv(report_folder / name, keep_default_na=False, na_values="") for name in names}
    return {name: table.map(_as_shown) for name, table in tables.items()}


def _as_shown(cell: Any) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return number(cell) if math.isfinite(cell) else ""


class Page(_InFolder):
    kind: str  # of its files, in `alzmodels.folders`

    def load(self) -> None:
        raise DatasetError("A page is for people to read, not for nodes.")


class Participants(Page):
    """``participants.html`` and the tables of single people."""

    kind = "participants"

    def save(self, data: "ParticipantPages") -> None:
        from alzmodels.report.pages import write_participant_pages

        write_participant_pages(data, self.path)


class GroupReport(Page):
    """``report.html``, its figures and its tables."""

    kind = "report"
    written: list[Path]

    def save(self, data: "Report") -> None:
        from alzmodels.report.pages import write_report

        self.written = write_report(data, self.path)

    def preview(self) -> TablePreview:
        """Show the further tables one above the other; the estimates have an entry of their own."""
        tables = _shareable_tables(self.path)
        estimates = tables.pop("estimates.csv", None)
        label = " (synthetic data)" if estimates is not None and "True" in set(estimates["synthetic"]) else ""
        rows = []
        for name, table in tables.items():
            rows += [[f"{name}{label}"], list(table.columns), *table.to_numpy().tolist(), []]
        width = max(map(len, rows), default=0)
        padded = [row + [""] * (width - len(row)) for row in rows]
        return TablePreview({"columns": padded[0], "data": padded[1:]}) if rows else _NO_TABLE
