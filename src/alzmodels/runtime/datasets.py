"""The kinds of entry in the data catalog. Only group-level figures have a Kedro-Viz preview."""

import base64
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

if TYPE_CHECKING:
    from alzmodels.report.document import ParticipantPages, Picture, Report

ImagePreview = NewType("ImagePreview", str)  # Kedro-Viz goes by this type's name

_PREVIEW_PIXELS = 1100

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

    @property
    def python_type(self) -> Any:
        return _resolve_type(self.result_type)

    def load(self) -> Any:
        from alzmodels import storage

        return storage.load(self.path, self.python_type)

    def save(self, data: Any) -> None:
        from alzmodels import storage

        storage.save(None if data is ABSENT else data, self.path)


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

        pictures: list[Picture] = self.load() if self.exists() else []
        bounds = (_PREVIEW_PIXELS, 2 * _PREVIEW_PIXELS)
        images = [ImageOps.contain(Image.open(BytesIO(picture.png)), bounds) for picture in pictures]
        sheet = Image.new("RGB", (_PREVIEW_PIXELS, sum(image.height for image in images) or 1), "white")
        top = 0
        for image in images:
            sheet.paste(image, (0, top))
            top += image.height
        sheet.save(png := BytesIO(), "png")
        return ImagePreview(base64.b64encode(png.getvalue()).decode())


class Page(_InFolder):
    def load(self) -> None:
        raise DatasetError("A page is for people to read, not for nodes.")


class Participants(Page):
    """``participants.html`` and the tables of single people."""

    def save(self, data: "ParticipantPages") -> None:
        from alzmodels.report.pages import write_participant_pages

        write_participant_pages(data, self.path)


class GroupReport(Page):
    """``report.html``, its figures and its tables."""

    written: list[Path]

    def save(self, data: "Report") -> None:
        from alzmodels.report.pages import write_report

        self.written = write_report(data, self.path)
