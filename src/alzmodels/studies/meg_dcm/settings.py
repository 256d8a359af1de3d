"""Every setting of ``meg_dcm``."""

from alzmodels.dcm.options import DcmOptions
from alzmodels.evoked.options import RecordingOptions
from alzmodels.options import StudyOptions
from alzmodels.studies.meg_dcm.bids_options import BidsOptions
from alzmodels.studies.meg_dcm.group_options import GroupOptions


class MegDcmSettings(GroupOptions, DcmOptions, RecordingOptions, StudyOptions):
    """``data`` is a manifest of recordings, a BIDS folder, or a single recording."""

    bids: BidsOptions = BidsOptions()
    """Which recordings of a BIDS folder to take."""

    __hash__ = DcmOptions.__hash__  # the model is cached by its options
