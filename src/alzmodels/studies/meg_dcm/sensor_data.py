"""Joins a recording's averages to its lead field, in the form that the model reads."""

from alzmodels.dcm.data import SensorData
from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.alignment import Alignment
from alzmodels.evoked.average import Average
from alzmodels.evoked.head import Head, compute_lead_field
from alzmodels.evoked.projection import as_modelled


def sensor_data(average: Average, options: DcmOptions, head: Head = None) -> tuple[SensorData, Alignment]:
    """Return every condition of ``average`` with the network's lead field, and how the head was aligned.

    EEG is put on the average reference, as the lead field is, so the file's reference has no effect.
    """
    lead = compute_lead_field(average.info, options.graph.positions_mm, head, gradient=options.moves_dipoles)
    values = as_modelled(average.info, average.data)
    data = SensorData(
        values=values.swapaxes(1, 2),
        times_ms=1e3 * average.times_s,
        conditions=average.conditions,
        gain=lead.gain,
        gain_gradient=lead.gradient,
    )
    return data, lead.alignment
