"""Edits of an image that add a cue, remove it, or level it away, and the harm that each does.

Start at `edit.py` for what an edit is, `learned.py` for how an audit learns and stores its edits, and
`treatment.py` for how several are applied to one image.
"""

from sidelong.edits.canvas import Canvas, Harm
from sidelong.edits.edit import Detector, Edit, Sighting
from sidelong.edits.learned import Learned, Subject, dump_edits, learn_edits, load_edits
from sidelong.edits.treatment import Treatment

__all__ = [
    "Canvas",
    "Detector",
    "Edit",
    "Harm",
    "Learned",
    "Sighting",
    "Subject",
    "Treatment",
    "dump_edits",
    "learn_edits",
    "load_edits",
]
