"""Settings for reading and cleaning recordings. Importing them loads no science."""

from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from alzmodels.options import Method, Names, Options, UserPath, split_at_plus

SensorKind: TypeAlias = Literal["grad", "mag", "eeg"]
SensorChoice: TypeAlias = Literal["auto", "grad", "mag", "eeg"]
SENSOR_KINDS: tuple[SensorKind, ...] = ("grad", "mag", "eeg")
_PAPERS_SOUND_DELAY_MS = 26.0


def _two_ends(value: Any) -> Any:
    if len(ends := split_at_plus(value)) != 2:
        raise ValueError("give two numbers, the lower and the upper limit, joined by + as in 100+200")
    return ends


def _joined(value: Any) -> Any:
    return " + ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _in_any_base(value: Any) -> Any:
    return int(value, 0) if str(value).lower().startswith(("0x", "0b")) else value


Pooled: TypeAlias = Annotated[str, BeforeValidator(_joined)]
Span: TypeAlias = Annotated[tuple[float, float], BeforeValidator(_two_ends)]


class Conditions(Options):
    """What the tones are called in the files. Letter case and spaces do not matter."""

    deviant: Pooled = "deviant"
    """The deviant's name, tag or trigger code; `+` pools several. The default also finds `DEV` and 100."""
    standard: Pooled = "standard"
    """The standard's, likewise. The default also finds `STD`, `REP5` and 105."""
    others: Annotated[tuple[Pooled, ...], BeforeValidator(split_at_plus)] = ()
    """Further conditions to fit, such as `rep1+rep2`. In the fit they stand between the other two."""

    @model_validator(mode="after")
    def _differ(self) -> Self:
        names = [name.lower() for name in (self.deviant, self.standard, *self.others)]
        if len(set(names)) < len(names) or {"deviant", "standard"} & set(names[2:]):
            raise ValueError("the deviant, the standard and any others must be different conditions")
        return self


class FileFilters(Options):
    """The filters that the files have already been through. Whatever is unset is read from each file."""

    highpass_hz: float | None = Field(None, ge=0)
    """The edge of their high-pass. Zero means that there was none."""
    lowpass_hz: float | None = Field(None, ge=0)
    """The edge of their low-pass, likewise."""
    causal: bool | None = None
    """Whether they ran forwards only. A FIF file does not say, and is taken as zero-phase."""
    order: int | None = Field(None, ge=1, le=12)
    """Their order as Butterworth filters, for one pass. A causal filter of unknown order gets 2."""


class MaxwellOptions(Options):
    """Maxwell filtering of raw MEG."""

    apply: bool = False
    """Maxwell-filter raw MEG recordings, other than those that have been through MaxFilter."""
    buffer_s: float | None = Field(10.0, gt=0)
    """The buffer of temporal signal-space separation. Null leaves out the temporal step."""
    calibration: UserPath | None = None
    """The scanner's fine-calibration file (`sss_cal.dat`)."""
    cross_talk: UserPath | None = None
    """The scanner's cross-talk file (`ct_sparse.fif`)."""


class RawOptions(Options):
    """From a raw recording to its averages."""

    maxwell: MaxwellOptions = MaxwellOptions()
    """Maxwell filtering."""
    trigger_channel: str | None = None
    """A channel, lines joined by `+`, `markers`, or a column of `events.tsv`. Unset finds the right one."""
    trigger_mask: Annotated[int | None, BeforeValidator(_in_any_base)] = Field(None, gt=0)
    """The bits of the channel that carry the tones' codes, such as 255 or `0xFF`."""
    trigger_code: Literal["auto", "bits", "level", "step"] = "auto"
    """A code is the `bits` that leave their rest, the channel's `level`, or its `step` from rest."""
    triggers: Literal["conditions", "tones"] = "conditions"
    """`conditions`: a code names the condition. `tones`: it names the pitch, and a change is a deviant."""
    sound_delay_ms: float | None = Field(None, ge=-200, le=200)
    """From the trigger to the sound: measure your own. Unset means none, or under `paper` its 26 ms."""
    epoch_ms: Span = (-100.0, 400.0)
    """The start and end of a trial. What comes before zero is its baseline."""
    band_hz: Span = (0.1, 125.0)
    """The pass band of the continuous data."""
    mains_hz: float | None = Field(None, gt=10)
    """Stopped with its first harmonic. Unset means the file's value, or else both 50 and 60."""
    artefact_channels: Names = ()
    """EOG and ECG channels, besides those that the file types or names as such."""
    ica_components: int = Field(60, ge=0)
    """The most principal components given to ICA, for each kind of sensor. Zero turns ICA off."""
    ica_correlation: float = Field(0.3, gt=0, lt=1)
    """A component may go if it correlates with an EOG or ECG channel beyond this."""
    smoothing_hz: float = Field(45.0, gt=0)
    """The final low-pass of the averages."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not -2000 <= self.epoch_ms[0] < 0 < self.epoch_ms[1] <= 5000:
            raise ValueError("epoch_ms must start before zero and end after it, as in [-100, 400]")
        if not 0 <= self.band_hz[0] < self.band_hz[1]:
            raise ValueError("band_hz must be a lower and a higher frequency, as in [0.1, 125]")
        return self

    def delay_ms(self, method: Method) -> float:
        if self.sound_delay_ms is not None:
            return self.sound_delay_ms
        return _PAPERS_SOUND_DELAY_MS if method == "paper" else 0.0


class MismatchOptions(Options):
    """The mismatch response at the sensors."""

    window_ms: Span = (140.0, 160.0)
    """Its amplitude is the mean over this window, both ends included."""
    channels: Names = ("Fz",)
    """The EEG electrodes to average, joined by `+`. MEG uses every sensor."""
    reference: Names = ()
    """`average` (a study's default), electrodes joined by `+`, or `recorded` (a lone file's default)."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not (0 <= self.window_ms[0] < self.window_ms[1] and self.window_ms[1] > 5):
            raise ValueError("window_ms must be a start and a later end in milliseconds, as in [140, 160]")
        return self

    @property
    def window_s(self) -> tuple[float, float]:
        return self.window_ms[0] / 1e3, self.window_ms[1] / 1e3


class RecordingOptions(Options):
    """The settings of everything between the files and the model.

    Examples
    --------
    >>> options = RecordingOptions(conditions={"deviant": "2+3", "standard": "1"}, raw={"sound_delay_ms": 13})
    >>> options.raw.sound_delay_ms
    13.0
    """

    conditions: Conditions = Conditions()
    """The conditions' names or trigger codes in the files."""
    sensors: SensorChoice = "auto"
    """`grad`, `mag` or `eeg`. `auto` takes the first of these that a recording has."""
    montage: str | None = None
    """EEG positions in place of the files' own: one of MNE's montages, such as `biosemi128`, or a file."""
    file_filters: FileFilters = FileFilters()
    """What is known of the filters in the files, which the model's prediction passes through too."""
    raw: RawOptions = RawOptions()
    """How raw recordings are cleaned and averaged."""
    mismatch: MismatchOptions = MismatchOptions()
    """How the mismatch response is measured at the sensors."""
