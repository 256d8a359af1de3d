"""The settings of ``braak_ml``."""

from typing import Self

from pydantic import model_validator

from alzmodels.braak.options import CohortOptions, LearningOptions
from alzmodels.options import UserPath


class BraakMlSettings(LearningOptions, CohortOptions):
    """Every setting of ``braak_ml``, under the names that ``kedro run`` takes.

    Examples
    --------
    >>> BraakMlSettings(data="regions.csv", target="converted", adjust_for="site+age").adjust_for
    ('site', 'age')
    """

    model: UserPath | None = None
    """A run's `06_models/braak_ml/model` folder, to predict the people in `data` with. Nothing is trained."""

    @model_validator(mode="after")
    def _a_model_needs_people(self) -> Self:
        if self.model and self.data is None:
            raise ValueError("`data` must name the new people's table when `model` is set")
        if self.model and self.method == "paper":
            raise ValueError("a saved model is always the default's, so leave `method` unset with `model`")
        return self
