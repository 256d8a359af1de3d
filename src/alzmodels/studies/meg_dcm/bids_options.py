"""Settings that choose among a BIDS folder's recordings. Importing them loads no science."""

from alzmodels.options import Options
from alzmodels.studies.meg_dcm.group_options import Names


class BidsOptions(Options):
    """Which of a BIDS folder's files to take. Leave unset until a message asks; `+` joins several."""

    task: Names | None = None
    """The task, such as `mmn`. Several are joined as runs of one session."""
    datatype: Names | None = None
    """`eeg` or `meg`."""
    session: Names | None = None
    """The sessions to take. Unset: all."""
    run: Names | None = None
    """The runs to take. Unset: all, joined within each session."""
    acquisition: Names | None = None
    """The `acq` label, or `none` for the files without one."""
    processing: Names | None = None
    """The `proc` label, such as `sss`, or `none`."""
    recording: Names | None = None
    """The `recording` label, or `none`."""
    description: Names | None = None
    """The `desc` label, or `none`."""
    extension: Names | None = None
    """The format, such as `vhdr`, where a recording is there in two."""
