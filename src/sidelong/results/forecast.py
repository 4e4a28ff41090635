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

    @property
    def sentence(self) -> str:
        opening = f"{self.model.capitalize()} scores an AUC of {self.internal:.2f} on these images."
        low, high = self.elsewhere_interval
        if self.without_causes <= 0.5 < self.internal:
            return (
                f"{opening} Nothing here shows that it would beat chance elsewhere ({low:.2f} to {high:.2f})."
            )
        return f"{opening} Elsewhere, expect {self.elsewhere:.2f} (80% interval {low:.2f} to {high:.2f})."
