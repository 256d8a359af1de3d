"""The what-if treatments, and their doses."""

from pydantic import Field

from alzmodels.options import Options


class Doses(Options):
    """Each is a fraction, and each treatment is simulated alone."""

    lower_calcium_entry: float = Field(0.2, gt=0, le=1)
    """The lasting fall in V2. 0.2 undoes the step from 4 to 5."""
    raise_amyloid_clearance: float = Field(0.2, gt=0, le=10)
    """The lasting rise in k1."""
    raise_calcium_noise: float = Field(1.0, gt=0, le=5)
    """The lasting rise in sigma2. 1 doubles it."""
    remove_amyloid: float = Field(0.5, gt=0, le=1)
    """The share of amyloid that is removed once."""
    remove_calcium: float = Field(0.5, gt=0, le=1)
    """The share of calcium that is removed once."""


class TreatmentOptions(Options):
    age: float = Field(60.0, ge=18, le=100)
    """The age at which treatment starts, in people who have not yet switched."""
    years: float = Field(25.0, gt=0, le=60)
    """How long they are followed."""
    doses: Doses = Doses()
    """The doses to report. The figure runs from none to twice these."""
