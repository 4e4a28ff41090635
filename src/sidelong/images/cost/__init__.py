"""What a bias costs a model, and sets of images in which it costs nothing."""

from sidelong.images.cost.assess import Cost, assess
from sidelong.images.cost.model import Model
from sidelong.images.cost.predictions import read_predictions
from sidelong.images.cost.remedies import write_remedies
from sidelong.images.cost.summary import as_json, headline

__all__ = ["Cost", "Model", "as_json", "assess", "headline", "read_predictions", "write_remedies"]
