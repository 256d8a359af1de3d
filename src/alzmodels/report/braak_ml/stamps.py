"""A run of the published recipe also shows the default method's results, which must not bear its stamp."""

from matplotlib.figure import Figure

from alzmodels.options import StudyOptions
from alzmodels.report.document import Picture
from alzmodels.report.drawing import finish


def finish_default(figure: Figure, name: str, caption: str, settings: StudyOptions) -> Picture:
    """Render a figure that holds nothing of the published recipe."""
    caption += " This figure is by the default method." * (settings.method == "paper")
    return finish(figure, name, caption, settings.model_copy(update={"method": "default"}))
