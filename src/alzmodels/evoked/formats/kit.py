"""KIT, Yokogawa and Ricoh recordings, whose head position lies in separate files."""

import re
from pathlib import Path

import mne

from alzmodels.errors import InputError

SUFFIXES = (".con", ".sqd")
_ROLE_WORDS = re.compile(
    r"(acq-)?(mrk|markers?|coils?|pre|post|ini|elp|hsp|points?|headshape|surface)\d?|meg"
)


def read_kit(path: Path) -> mne.io.BaseRaw:
    if _role(path) == "mrk":
        raise InputError("The file holds KIT's marker coils. Give the recording, and keep this beside it.")
    raw, files = mne.io.read_raw_kit(path), head_files(path)
    if raw.info["dig"] or not all(files.values()):  # an export may hold its own coregistration
        return raw
    if len(files["elp"]) > 1 or len(files["hsp"]) > 1:
        raise InputError(
            "Several head shapes or point files could be this KIT recording's. Keep one of each."
        )
    return mne.io.read_raw_kit(path, mrk=files["mrk"], elp=files["elp"][0], hsp=files["hsp"][0])


def head_files(path: Path) -> dict[str, list[Path]]:
    """Return the marker, point and head-shape files whose names start as the recording's does.

    Those that share the most of it win, and one named after another recording is that one's. Where the
    folder holds no other recording, any name will do.
    """
    beside = sorted(other for other in path.parent.iterdir() if other != path)
    rivals = [_words(other) for other in beside if other.suffix.lower() in SUFFIXES and not _role(other)]
    own, files = _words(path), {}
    for role in ("mrk", "elp", "hsp"):
        candidates = {other: _words(other) for other in beside if _role(other) == role}
        fits = {
            other: (len(words), other.suffix != ".txt")
            for other, words in candidates.items()
            if words == own or (words == own[: len(words)] and words not in rivals)
        }
        best = [other for other, fit in fits.items() if fit == max(fits.values())]
        files[role] = best or ([] if rivals else list(candidates))
    return files


def _role(path: Path) -> str | None:
    suffix, name = path.suffix.lower(), path.stem.lower()
    if suffix in (".mrk", ".elp", ".hsp"):
        return suffix[1:]
    if suffix == ".sqd" and re.search("mrk|marker", name):
        return "mrk"
    if suffix == ".txt" and re.search("elp|points", name):
        return "elp"
    return "hsp" if suffix == ".txt" and re.search("hsp|headshape|surface", name) else None


def _words(path: Path) -> list[str]:
    words = re.split(r"[_ .]+", path.stem.lower())
    return [word for word in words if not _ROLE_WORDS.fullmatch(word)]
