"""The scanner of the synthetic studies."""

from collections.abc import Sequence
from functools import cache

import mne
import numpy as np
from mne.transforms import translation

from alzmodels.evoked.quiet import quiet

# Seats the template's scalp about 2 cm from the sensors at the sides, back and top.
_DEVICE_TO_HEAD = translation(0.0, 0.010, 0.050)


def vectorview_info(sfreq_hz: float = 500.0, kinds: Sequence[str] = ("grad",)) -> mne.Info:
    """Return a VectorView system with the template head in its helmet.

    ``kinds`` chooses among the 204 planar gradiometers (``grad``) and the 102 magnetometers (``mag``).
    """
    return _vectorview_info(sfreq_hz, tuple(kinds)).copy()


@cache
@quiet()
def _vectorview_info(sfreq_hz: float, kinds: tuple[str, ...]) -> mne.Info:
    helmet = mne.channels.read_meg_canonical_info("neuromag")
    helmet = mne.pick_info(helmet, np.flatnonzero(np.isin(helmet.get_channel_types(), kinds)))
    info = mne.create_info(helmet.ch_names, sfreq_hz, helmet.get_channel_types())
    for channel, sensor in zip(info["chs"], helmet["chs"], strict=True):
        channel.update(loc=sensor["loc"], coil_type=sensor["coil_type"])
    info["dev_head_t"] = mne.Transform("meg", "head", _DEVICE_TO_HEAD)
    return info
