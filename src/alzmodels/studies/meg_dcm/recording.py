"""One recording, from MNE's averages to a fitted model."""

from collections.abc import Sequence

import mne

from alzmodels.dcm.data import prepare
from alzmodels.dcm.fit import Fit, fit
from alzmodels.dcm.joint.networks import compare_networks, joint_positions, sources_among
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.parameters import contenders_of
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
        The network, method and priors. The default is the paper's two parietal sources; with
        ``network="auto"`` it is the one that this recording favours.
    sensors
        "grad", "mag" or "eeg". "auto" takes the first of these that the recording has.
    head
        A forward solution or conductor model. Without one, MNE's template head is used.

    Examples
    --------
    >>> import numpy as np
    >>> from alzmodels.evoked.head import lead_field
    >>> from alzmodels.synthetic.meg_averages import simulate_averages, to_evoked
    >>> from alzmodels.synthetic.meg_sensors import vectorview_info
    >>> info, options = vectorview_info(), DcmOptions(network="parietal")
    >>> gain = lead_field(info, options.graph.positions_mm)
    >>> evokeds = to_evoked(simulate_averages(options, {}, gain, np.random.default_rng(0)), info)
    >>> fit_evoked(evokeds, options).summary().loc["blockade:left_ipc", "prior_sd"].item()
    0.125
    """
    options = options or DcmOptions()
    if isinstance(evokeds, mne.Evoked) or not evokeds:
        raise InputError("Give a list with one mne.Evoked for each condition, such as [deviant, standard].")
    if options.design is None:
        evokeds = [evokeds[index] for index in standard_last([str(one.comment) for one in evokeds])]
    contenders = contenders_of(options)
    positions = joint_positions(contenders)
    data, _ = sensor_data(average_from_evoked(evokeds, sensors), options, head, positions)
    if options.network == "auto" and len(contenders) > 1:
        table = compare_networks([([data], [""])], contenders, positions)
        options = contenders[table["network"][table["log_evidence"].idxmax()]]
    else:
        options = next(iter(contenders.values()))
    return fit(prepare(data.of_sources(sources_among(options, positions)), options), options)
