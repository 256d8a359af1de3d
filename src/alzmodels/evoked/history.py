"""The filters that a recording has been through, noted in its header so that a FIF file keeps them."""

import json
import re
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import mne
import numpy as np

from alzmodels.evoked.filtering import Filter
from alzmodels.evoked.options import FileFilters

_NOTE = re.compile(r"^Filters: (\{.*\})$", re.MULTILINE)
_CAUSAL_ORDER = 2


def filters_of(info: mne.Info) -> tuple[Filter, ...]:
    """Return the filters that were noted, then any edge that the header has gained since."""
    found = _NOTE.search(info["description"] or "")
    note: dict[str, Any] = (
        json.loads(found[1]) if found else {"highpass": 0.0, "lowpass": np.inf, "filters": []}
    )
    filters = [Filter(band, tuple(edges), order, causal) for band, edges, order, causal in note["filters"]]
    if info["highpass"] > 1.001 * note["highpass"]:
        filters.append(Filter("highpass", (round(float(info["highpass"]), 4),), None))
    if 0 < info["lowpass"] < 0.999 * min(note["lowpass"], info["sfreq"] / 2):
        filters.append(Filter("lowpass", (round(float(info["lowpass"]), 4),), None))
    return tuple(filters)


def note_filters(info: mne.Info, filters: Sequence[Filter]) -> None:
    """Record every filter that the data have been through, including those behind the header's edges."""
    note = {edge: float(info[edge]) for edge in ("highpass", "lowpass")}
    text = json.dumps(note | {"filters": [astuple(one) for one in filters]})
    info["description"] = f"{_NOTE.sub('', info['description'] or '')}\nFilters: {text}".strip()


def corrected(filters: Sequence[Filter], known: FileFilters) -> tuple[Filter, ...]:
    """Return a file's filters, with whatever the settings say of them in place of what the file says."""
    if known.highpass_hz is not None:
        filters = [one for one in filters if one.band != "highpass"]
        filters += [Filter("highpass", (known.highpass_hz,), None)] if known.highpass_hz else []
    if known.lowpass_hz is not None:
        filters = [one for one in filters if one.band != "lowpass"]
        filters += [Filter("lowpass", (known.lowpass_hz,), None)] if known.lowpass_hz else []
    mended = []
    for one in filters:
        causal = one.causal if known.causal is None else known.causal
        order = known.order or one.order or (_CAUSAL_ORDER if causal else None)
        mended.append(replace(one, order=order, causal=causal))
    return tuple(mended)
