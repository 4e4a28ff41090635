"""How long training will take, found by timing the network before anything else is done."""

import timeit

import numpy as np

from sidelong.errors import InputError
from sidelong.features.network.devices import is_out_of_memory
from sidelong.paper.network import TileNet
from sidelong.paper.schedule import BATCH, Design
from sidelong.progress import announce


def check_duration(design: Design, visits: float, tiles: int, hours: float) -> None:
    """Announce the longest that training can take, and refuse it if that is over `hours`.

    `visits` counts the times that an image's key tile is sought and trained on.
    """
    network = TileNet(design)
    cut = np.zeros((network.chunk, design.size, design.size, 3), np.uint8)

    def learn() -> None:
        network(cut[:BATCH]).sum().backward()
        next(network.parameters()).sum().item()  # waits for a GPU

    try:
        looking, learning = (
            min(timeit.repeat(work, number=1, repeat=2)) for work in (lambda: network.look(cut), learn)
        )
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"{network.device} lacks the memory to train {design.backbone} on {design.size} px tiles. "
            "Choose a smaller backbone or tile size, or another device."
        ) from error
    seconds = visits * (tiles * looking / len(cut) + learning / len(cut[:BATCH]))
    estimate = f"Training on {network.device} would take up to about {_spoken(seconds)}"
    if seconds > hours * 3600:
        raise InputError(
            f"{estimate}, and --hours allows {hours:g}. Raise --hours, use a GPU, or lower --epochs; "
            "a smaller network, smaller tiles or fewer images also help."
        )
    announce(f"{estimate}. Early stopping usually ends it much sooner.")


def _spoken(seconds: float) -> str:
    if seconds < 5400:
        return f"{max(2, round(seconds / 60))} minutes"
    return f"{seconds / 3600:.0f} hours" if seconds < 72 * 3600 else f"{seconds / 86400:.0f} days"
