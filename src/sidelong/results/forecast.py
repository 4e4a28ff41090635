"""The forecast, as it stands in result.json."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Forecast:
    """A model's AUC on this dataset, and the AUC to expect of it at another hospital."""

    model: str  # "a plain model", or "your model"
    internal: float  # on patients of this dataset that it was not trained on
    without_causes: float  # on such patients, if the causes did not go with the label
    standard_error: float  # of that, over patients
    elsewhere: float  # with the ordinary drift between hospitals too
    elsewhere_interval: tuple[float, float]  # meant to hold the truth four times in five
