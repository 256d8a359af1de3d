"""The settings of ``adni_sde``."""

from typing import Literal, Self

from pydantic import Field, model_validator

from alzmodels.amyloid_calcium.inference.sampler_options import SamplerOptions
from alzmodels.amyloid_calcium.rates import TABLE_1, CurveChoice, Rates
from alzmodels.amyloid_calcium.tables.options import CohortTableOptions, Columns
from alzmodels.amyloid_calcium.treatment_options import TreatmentOptions
from alzmodels.options import StudyOptions, UserPath

_STIFFEST = 200
_LOUDEST = 3


class AdniSdeSettings(CohortTableOptions, StudyOptions):
    """How amyloid and calcium drive each other, and where each person is on that course.

    Examples
    --------
    >>> settings = AdniSdeSettings(data="scans.csv", covariates="sex+education", sampler={"chains": 8})
    >>> settings.sampler.chains, settings.curve
    (8, 'auto')
    """

    selection: Literal["all", "paper"] | None = None
    """Who is fitted. `paper`: AD at baseline, 24 months, two visits or more. Unset follows `method`."""
    model: UserPath | None = None
    """A run's `06_models/adni_sde/cohort_fit` folder, on which to place the people in `data`."""
    curve: CurveChoice = "auto"
    """What ages and forecasts come from. `auto`: the free curve, unless feedback clearly predicts better."""
    triggered_influx: float = Field(TABLE_1.V2, ge=4.7, le=8)
    """V2 after the step that starts each person's course: the one parameter of the fitted curve's shape."""
    sampler: SamplerOptions = SamplerOptions()
    """How long the samplers run."""
    treatment: TreatmentOptions = TreatmentOptions()
    """The what-if treatments."""
    rates: Rates = TABLE_1
    """The equations' parameters in the report's section on dynamics. The cohort fit keeps Table 1's shape."""
    paths: int = Field(2048, ge=128, le=1_000_000)
    """The paths in each ensemble of the section on dynamics."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        own = ("demographics", "assay", "columns", "covariates", "model")
        if self.data is None and any(getattr(self, name) not in (None, Columns()) for name in own):
            raise ValueError(f"`{'`, `'.join(own)}` go with your own table, so set `data` too")
        if self.data is None and self.biomarker not in (None, "csf", "centiloid"):
            raise ValueError("the synthetic study has `biomarker` csf or centiloid, so set `data` too")
        if self.method == "paper" and (self.model or self.covariates):
            raise ValueError("the paper's recipe has no saved `model` and no `covariates`")
        rates = self.rates
        if rates.V1 == 0 or not 1 / _STIFFEST <= rates.k2 / rates.k1 <= _STIFFEST:
            raise ValueError(f"`rates` needs V1 above zero, and k1 and k2 within a factor of {_STIFFEST}")
        if rates.s1**2 > _LOUDEST * rates.k1 or rates.sigma2**2 > _LOUDEST * rates.k2:
            raise ValueError(
                f"`rates` needs s1 squared at most {_LOUDEST} k1, and sigma2 squared at most {_LOUDEST} k2"
            )
        return self
