"""Joins a recording's averages to its lead field, in the form that the model reads."""

import numpy as np
from numpy.typing import ArrayLike

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.options import DcmOptions
from alzmodels.dcm.timing import SAMPLE_MS
from alzmodels.evoked.alignment import Alignment
from alzmodels.evoked.average import Average
from alzmodels.evoked.filtering import impulse_response
from alzmodels.evoked.head import Head, compute_lead_field
from alzmodels.evoked.projection import as_modelled


def sensor_data(
    average: Average, options: DcmOptions, head: Head = None, positions_mm: ArrayLike | None = None
) -> tuple[SensorData, Alignment]:
    """Return every condition of ``average`` with its filters and lead field, and how the head was aligned.

    The sources are the network's unless ``positions_mm`` gives others. EEG is put on the average reference,
    as the lead field is, so the file's reference has no effect.
    """
    positions_mm = options.graph.positions_mm if positions_mm is None else np.array(positions_mm)
    lead = compute_lead_field(average.info, positions_mm, head, gradient=options.moves_dipoles)
    data = SensorData(
        values=as_modelled(average.info, average.data).swapaxes(1, 2),
        times_ms=1e3 * average.times_s,
        conditions=average.conditions,
        gain=lead.gain,
        gain_gradient=lead.gradient,
        filter_response=impulse_response(tuple(average.filters), SAMPLE_MS),
    )
    return data, lead.alignment
