"""Every setting of ``meg_dcm``."""

from alzmodels.dcm.options import DcmOptions, NetworkSetting
from alzmodels.evoked.options import RecordingOptions
from alzmodels.options import StudyOptions
from alzmodels.studies.meg_dcm.bids_options import BidsOptions
from alzmodels.studies.meg_dcm.group_options import GroupOptions


class MegDcmSettings(GroupOptions, DcmOptions, RecordingOptions, StudyOptions):
    """``data`` is a manifest of recordings, a BIDS folder, or a single recording.

    Examples
    --------
    >>> MegDcmSettings(data="study/manifest.csv", conditions={"others": "rep1+rep2"}).network
    'auto'
    """

    network: NetworkSetting = "auto"
    """`auto`: the built-in network that the data favour (`parietal` under `paper`). Or `parietal`
    (the paper's two sources), `auditory` (six sources), or a network of your own."""
    bids: BidsOptions = BidsOptions()
    """Which recordings of a BIDS folder to take."""

    __hash__ = DcmOptions.__hash__  # the model is cached by its options
