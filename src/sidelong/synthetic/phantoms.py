"""Made-up breast ultrasound scans, in which one scanner's stamp gives the label away."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sidelong.outputs import write_csv
from sidelong.synthetic.cues import plant

_STAMPED = {"benign": 0.1, "malignant": 0.7}  # the share of each class that scanner B took


def phantom(
    rng: np.random.Generator, malignant: bool, shape: tuple[int, int] = (256, 320)
) -> tuple[np.ndarray, np.ndarray]:
    """A scan as uint8 (height, width, 3), and its lesion's mask. Only the lesion depends on the label."""
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))

    def field(rise: float, run: float) -> np.ndarray:
        """Smooth noise with unit spread, whose features have about these shares of the height and width."""
        noise = ndimage.gaussian_filter(rng.standard_normal((64, 64)), (64 * rise, 64 * run))
        return np.asarray(Image.fromarray((noise / noise.std()).astype(np.float32)).resize(shape[::-1]))

    depth = y + 0.025 * field(0.1, 0.1)
    layers = np.cumsum(rng.uniform((0.03, 0.08, 0.25, 0.1), (0.06, 0.2, 0.45, 0.2)))
    echo = np.array([1.0, 0.42, 0.8, 0.45, 0.25])[np.digitize(depth, layers)]
    echo = ndimage.gaussian_filter(echo, 2) * np.exp(
        0.25 * field(0.008, 0.05) + 0.15 * field(0.05, 0.06) - 0.5 * y
    )

    across, down = (x - rng.uniform(0.35, 0.65)), (y - rng.uniform(0.35, 0.55))
    width = rng.uniform(0.06, 0.11)
    radius = np.hypot(across / width, down / (width * (1.3 if malignant else 0.8)))
    mask = radius < 1 + (0.2 if malignant else 0.04) * field(0.02, 0.02).clip(-2, 2)
    echo *= 1 - 0.8 * ndimage.gaussian_filter(mask.astype(float), 1.5) * mask

    speckle = np.hypot(*ndimage.gaussian_filter(rng.standard_normal((2, *shape)), (0, 0.6, 1.4)))
    grey = rng.uniform(150, 190) * echo * (speckle / speckle.mean()) ** 0.5
    return np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2), mask


def write_phantoms(folder: Path, patients: int = 160, seed: int = 0) -> Path:
    """Write scans, masks and a manifest into `folder`, and return the manifest's path."""
    rng = np.random.default_rng(seed)
    for part in ("scans", "masks"):
        (folder / part).mkdir(parents=True)
    rows = []
    for patient in range(patients):
        label = ("benign", "malignant")[patient % 2]
        pixels, mask = phantom(rng, label == "malignant")
        stamped = rng.random() < _STAMPED[label]
        if stamped:
            pixels, _ = plant("ring", pixels, rng, strength=1.5)
        scan, outline = f"scans/{patient:03}.png", f"masks/{patient:03}.png"
        Image.fromarray(pixels[..., 0]).save(folder / scan)
        Image.fromarray(mask).save(folder / outline)
        rows.append((scan, outline, label, f"P{patient:03}", "AB"[stamped], rng.integers(30, 80)))
    write_csv(folder / "manifest.csv", ("image", "mask", "label", "group", "scanner", "age"), rows)
    return folder / "manifest.csv"
