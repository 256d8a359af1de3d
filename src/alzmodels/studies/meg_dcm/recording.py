"""One recording, from MNE's averages to a fitted model."""

from collections.abc import Sequence

import mne

from alzmodels.dcm.data import prepare
from alzmodels.dcm.fit import Fit, fit
from alzmodels.dcm.options import DcmOptions
from alzmodels.errors import InputError
from alzmodels.evoked.average import SensorChoice, average_from_evoked
from alzmodels.evoked.conditions import standard_last
from alzmodels.evoked.head import Head
from alzmodels.studies.meg_dcm.sensor_data import sensor_data


def fit_evoked(
    evokeds: Sequence[mne.Evoked],
    options: DcmOptions | None = None,
    *,
    sensors: SensorChoice = "auto",
    head: Head = None,
) -> Fit:
    """Fit the conductance model to one recording's conditions.

    Parameters
    ----------
    evokeds
        One average for each condition. Effects are relative to the one whose comment is
        "standard" (or STD, REP5 or 105), or else to the last. With ``options.design``, the order
        is kept as given.
    options
        The network, method and priors. The default is the paper's two parietal sources.
    sensors
        "grad", "mag" or "eeg". "auto" takes the first of these that the recording has.
    head
        A forward solution or conductor model. Without one, MNE's template head is used.

    Examples
    --------
    >>> evokeds = mne.read_evokeds("p01-ave.fif", ["deviant", "standard"])
    >>> fit_evoked(evokeds, DcmOptions(network="auditory")).summary().loc["blockade:left_stg"]
    """
    options = options or DcmOptions()
    if isinstance(evokeds, mne.Evoked) or not evokeds:
        raise InputError("Give a list with one mne.Evoked for each condition, such as [deviant, standard].")
    if options.design is None:
        evokeds = [evokeds[index] for index in standard_last([str(one.comment) for one in evokeds])]
    data, _ = sensor_data(average_from_evoked(evokeds, sensors), options, head)
    return fit(prepare(data, options), options)
