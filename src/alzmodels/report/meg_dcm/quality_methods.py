"""How the recordings were cleaned and their heads modelled, for a paper's methods."""

from collections import Counter
from collections.abc import Sequence

from alzmodels.evoked.raw import Quality
from alzmodels.studies.meg_dcm.averages import Record
from alzmodels.studies.meg_dcm.first_level import Modes
from alzmodels.studies.meg_dcm.settings import MegDcmSettings

SENSOR_NAMES = {"grad": "planar gradiometers", "mag": "magnetometers", "eeg": "EEG"}
_PLACEMENTS = {
    "nothing": "at its standard size and position",
    "fiducials": "with the template aligned to the fiducials",
    "scalp points": "with the template aligned to the digitised scalp",
    "inner skull": "with the template aligned to the inner skull",
    "fsaverage forward model": "in fsaverage's coordinates",
}


def recording_methods(
    records: Sequence[Record], modes: Sequence[Modes], settings: MegDcmSettings
) -> list[str]:
    sensors = " or ".join(
        name for kind, name in SENSOR_NAMES.items() if any(one.kind == kind for one in records)
    )
    heads = Counter(
        f"{_conductor(record, own)}, {_PLACEMENTS[own.alignment.basis]}"
        for record, own in zip(records, modes, strict=True)
        if own.alignment
    )
    listed = "; and ".join(f"{head} (n = {count})" for head, count in heads.items())
    lead_fields = f"Lead fields of the {sensors} were computed in MNE-Python from {listed}."
    if any(record.kind == "eeg" for record in records):
        lead_fields += " The model was fitted to EEG on the average reference."
    cleaned = [record.quality for record in records if record.quality]
    return [_cleaning_methods(cleaned, settings), lead_fields] if cleaned else [lead_fields]


def _conductor(record: Record, modes: Modes) -> str:
    if modes.own_head:
        return "the person's own head model"
    return f"a {'four' if record.kind == 'eeg' else 'one'}-shell sphere fitted to the fsaverage template"


def _cleaning_methods(cleaned: Sequence[Quality], settings: MegDcmSettings) -> str:
    raw = settings.raw
    temporal = f" with a {raw.maxwell.buffer_s:g} s temporal buffer" if raw.maxwell.buffer_s else ""
    maxwell = f"Maxwell-filtered{temporal}, " if any(quality.maxwell_filtered for quality in cleaned) else ""
    shape = " and had an artefact's shape" if settings.method == "default" else ""
    ica = (
        f"Where EOG or ECG was recorded, FastICA was run on up to {raw.ica_components} principal components. "
        f"Those that correlated with either beyond {raw.ica_correlation:g}{shape} were removed, from the "
        "data and the lead field alike. "
    )
    delays_ms = sorted({quality.sound_delay_ms for quality in cleaned})
    delay = " to ".join(f"{ms:g}" for ms in dict.fromkeys([delays_ms[0], delays_ms[-1]]))
    timing = f"{delay} ms after its trigger" if any(delays_ms) else "with its trigger"
    return (
        f"Raw recordings were {maxwell}decimated to about 500 Hz if sampled at 1 kHz or more, and filtered "
        f"to {raw.band_hz[0]:g}-{raw.band_hz[1]:g} Hz with the mains frequency and its first harmonic "
        "stopped (fifth-order Butterworth, both ways, and never across a break in the recording). "
        f"{ica if raw.ica_components else ''}Trials ran from {raw.epoch_ms[0]:g} to {raw.epoch_ms[1]:g} ms "
        f"around the sound, taken to come {timing}, and were baseline-corrected. Outlying seconds, trials "
        "and channels were found by the generalised extreme Studentised deviate test (alpha 0.05). The rest "
        f"were averaged robustly and low-passed at {raw.smoothing_hz:g} Hz."
    )
