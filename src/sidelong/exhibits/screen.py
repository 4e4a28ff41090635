"""What the report of a screening shows."""

import numpy as np

from sidelong.exhibits import choice
from sidelong.exhibits.album import Album, display_name, outline
from sidelong.exhibits.cues import EXAMPLES
from sidelong.features.described import Described
from sidelong.io.sample import Sample
from sidelong.methods.protocol import Cue, cue_id
from sidelong.results.exhibits import Example, Picture

_ILLUSTRATED = 12  # cues


def carriers(
    images: Described, labels: list[str], units: np.ndarray, cues: list[Cue]
) -> tuple[list[list[Example]], list[Picture]]:
    """Each cue's strongest carriers, and their pictures."""

    def blank(image: int) -> tuple[Picture, Sample]:
        sample = images.sample(image)
        return Picture(image, display_name(sample), labels[image], outline(images.seen[image].lesion)), sample

    album, examples = Album(blank, images.extractor.cache), []
    for at, cue in enumerate(cues[:_ILLUSTRATED]):
        examples.append(
            [album.example(image, cue.boxes[image]) for image in choice.carriers(cue, units, EXAMPLES)]
        )
        for example in examples[-1]:
            example.picture.marks.append((cue.name or cue_id(at), example.box))
    return examples, list(album.load().values())
