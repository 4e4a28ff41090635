"""What bodies and cameras make that could be taken for a mark. None of it is labelled."""

import numpy as np
from PIL import Image

from drawn_marks.canvas import SIDE, blob, curve, heading, pick, spread


def hair(canvas):
    rng, pen = canvas.rng, canvas.pen(3)
    stubble, width = rng.random() < 0.3, spread(rng, 0.4, 2.6)
    angle, scatter = rng.uniform(0, 7), pick(rng, (0.25, 0.6, 3))
    for _ in range(int(spread(rng, 1, 14))):
        way, length = angle + rng.normal(0, scatter), rng.uniform(5, 28) if stubble else rng.uniform(50, 190)
        start = canvas.place(0) - heading(way) * length / 2
        strand = curve(rng, start, length, spread(rng, 0.015, 0.15), way)
        pen.line(strand[:9], width * rng.uniform(0.7, 1.2), int(rng.uniform(150, 255)))
        pen.line(strand[8:], width * 0.6, 150)
    cover = pen.cover(pick(rng, (0, 0.5, 0.9))) * rng.uniform(0.3, 1)
    canvas.paint(cover, np.array([60, 38, 28]) * rng.uniform(0.2, 1.8) if rng.random() < 0.88 else 225)


def bubbles(canvas):
    rng, rim, shade = canvas.rng, canvas.pen(), canvas.pen()
    for _ in range(int(spread(rng, 1, 12))):
        centre, radius = canvas.place(0), pick(rng, (spread(rng, 1.5, 9),) * 3 + (spread(rng, 9, 120),))
        outline = blob(rng, centre, radius, 0.08) if rng.random() < 0.5 else None
        for pen, shift in ((rim, 0), (shade, 1.2)):
            if outline is None:
                pen.disc(centre, radius + shift, 1.1)
            else:
                pen.line(outline + shift, 1.1)
    canvas.stain(shade.cover(0.6) * rng.uniform(0.1, 0.6), 40)
    canvas.paint(rim.cover(0.4) * (rng.uniform(0.2, 0.6) + 0.22 * canvas.field(14)).clip(0, 0.9), 250)


def specks(canvas):
    """Calcifications, glare, dust and dots of pigment."""
    rng, pen, centre, reach = canvas.rng, canvas.pen(), canvas.place(), spread(canvas.rng, 6, 50)
    for _ in range(int(spread(rng, 1, 25))):
        pen.fill(
            blob(rng, rng.normal(centre, reach), spread(rng, 0.6, 4), 0.25)[::4], int(rng.uniform(130, 255))
        )
    canvas.paint(pen.cover(rng.uniform(0.3, 1.2)), 255 if rng.random() < 0.7 else (45, 30, 25))


def vessels(canvas):
    rng, pen = canvas.rng, canvas.pen()
    for _ in range(rng.integers(1, 4)):
        trunk, width = curve(rng, canvas.place(0), rng.uniform(40, 130), 0.2), spread(rng, 0.8, 5)
        pen.line(trunk, width)
        for fork in trunk[rng.integers(12, size=rng.integers(5))]:
            pen.line([fork, *curve(rng, fork, rng.uniform(10, 50), 0.25)], width * 0.6, 190)
    cover = pen.cover(rng.uniform(0.6, 1.5)) * (rng.uniform(0.3, 0.8) + 0.12 * canvas.field(8)).clip(0, 1)
    if canvas.modality in ("skin", "colour"):
        canvas.stain(cover, (200, 60, 80))
    else:
        canvas.paint(cover, pick(rng, (255, 255, 0)))


def folds(canvas):
    """Sulci, fissures and septa: short tapering lines that leave a stem on both sides, and so often cross."""
    rng, pen, angle = canvas.rng, canvas.pen(), pick(canvas.rng, (np.pi / 2, canvas.rng.uniform(0, 7)))
    width = spread(rng, 0.9, 4)
    stem = curve(
        rng, canvas.place() - heading(angle) * 55, rng.uniform(70, 140), spread(rng, 0.01, 0.15), angle
    )
    pen.line(stem, width)
    for fork in stem[rng.integers(12, size=rng.integers(1, 7))]:
        for side in (-1, 1)[: pick(rng, (1, 2, 2))]:
            branch = curve(rng, fork, spread(rng, 6, 40), 0.2, angle + side * rng.uniform(0.8, 2))
            pen.line([fork, *branch[:6]], width * rng.uniform(0.7, 1.3), 220)
            pen.line(branch[5:], width * 0.6, 140)
    cover = pen.cover(rng.uniform(0.55, 1.2)) * (rng.uniform(0.5, 1.1) + 0.25 * canvas.field(14))
    canvas.paint(cover.clip(0, 1), pick(rng, (255, 15)))


def wires(canvas):
    """Leads, tubes, clips and electrodes, through which the body still shows."""
    rng, pen = canvas.rng, canvas.pen()
    for _ in range(rng.integers(1, 4)):
        start, shape = canvas.place(0), rng.integers(3)
        if shape == 0:
            pen.line(
                curve(rng, start, rng.uniform(60, 200), spread(rng, 0.03, 0.3), steps=20), spread(rng, 0.8, 4)
            )
        elif shape == 1:
            pen.line(curve(rng, start, rng.uniform(6, 45), 0.7), spread(rng, 0.8, 2))
        else:
            pen.disc(start, rng.uniform(3, 8, 2), rng.uniform(2.5, 6))
    canvas.paint(pen.cover(rng.uniform(0.5, 1.1)) * rng.uniform(0.2, 0.7), 255)


def lesion(canvas):
    """A round, ragged or spiky mass. Some are as flat and as sharp as a phantom's."""
    rng, pen, centre = canvas.rng, canvas.pen(pick(canvas.rng, (1, 2))), canvas.place()
    radius, plain = spread(rng, 5, 70), rng.random() < 0.35
    if plain:
        pen.disc(centre, radius * np.array([1, pick(rng, (1, rng.uniform(0.5, 1)))]))
    else:
        pen.fill(blob(rng, centre, radius, rng.uniform(0.04, 0.25)))
        for _ in range(pick(rng, (0, 0, 12))):
            pen.line(curve(rng, centre, radius * rng.uniform(1.3, 2.2), 0.05), 1.2, 170)
    cover = pen.cover(0 if plain and rng.random() < 0.7 else spread(rng, 0.6, 4))
    if canvas.modality == "skin" and rng.random() < 0.9:
        colour = pick(rng, [(150, 95, 60), (70, 45, 35), (105, 115, 135), (200, 80, 95), (90, 60, 80)])
        canvas.stain((cover * (0.85 + 0.15 * canvas.field(16))).clip(0, 1), colour)
    elif rng.random() < 0.3:
        canvas.paint(cover, pick(rng, (0, 235, 255, rng.uniform(0, 255))))
    else:
        canvas.pixels += cover[..., None] * rng.uniform(25, 120) * pick(rng, (-1, 1))


def saturated(canvas):
    """Bone, calcium, contrast or an enhancing tumour, which a window cuts to one level: solid, or a rim.

    A drawn ring is round and of one width. A rim is neither.
    """
    rng, pen = canvas.rng, canvas.pen(pick(canvas.rng, (1, 1, 2)))
    for _ in range(pick(rng, (1, 1, 2, 5))):
        centre, radius, shape = canvas.place(6), spread(rng, 2.5, 30), rng.integers(5)
        if shape < 2:  # as a ball is cut by a grid of voxels
            across = (np.indices(pen.image.size).T / pen.zoom - centre) / radius
            ball = np.hypot(*(across * (1, pick(rng, (1, rng.uniform(0.6, 1.6))))).T).T < 1
            pen.draw.bitmap((0, 0), Image.fromarray(ball), 255)
            continue
        squeeze = heading(rng.uniform(0, 7))
        outline = blob(rng, np.zeros(2), radius, rng.uniform(0.04, 0.2))
        outline += np.outer(outline @ squeeze, squeeze) * pick(rng, (0, rng.uniform(0, 1.5)))
        pen.fill(centre + outline)
        if shape > 2:
            inner = (
                outline * rng.uniform(0.45, 0.8) * (1 + 0.1 * np.sin(np.linspace(0, 6 * np.pi, 49)))[:, None]
            )
            pen.fill(centre + inner + rng.normal(0, 0.08 * radius, 2), int(rng.uniform(0, 120)))
    canvas.paint(pen.cover(pick(rng, (0, 0, 0.6))), pick(rng, (255, 255, rng.uniform(170, 255))))


def edge(canvas):
    """Padding, a frame, a collimator, or the rim of a round or fan-shaped field of view."""
    rng, pen = canvas.rng, canvas.pen(pick(canvas.rng, (1, 2)))
    level, blur = pick(rng, (0, 0, 0, 0, 255, rng.uniform(0, 255))), 0
    if rng.random() < 0.55:
        for side in rng.permutation(4)[: pick(rng, (1, 1, 2))]:
            way, depth = heading(side * np.pi / 2), spread(rng, 1, 45)
            run = way[::-1] * SIDE
            if rng.random() < 0.12:  # a thin line at the edge
                foot = SIDE / 2 + way * (SIDE / 2 - rng.uniform(0, 5))
                pen.line([foot - run, foot + run], 1.5)
            else:
                foot = SIDE / 2 + way * (SIDE / 2 - depth)
                pen.fill([foot - run, foot + run, foot + run + way * SIDE, foot - run + way * SIDE])
        cover = pen.cover()
    else:
        radius = spread(rng, 45, 900)
        middle, way = canvas.place(), heading(rng.uniform(0, 7))
        pen.disc(middle + way * radius * 0.9, radius)
        if rng.random() < 0.3:  # the tab by which a fundus camera tells up from down
            tab, half = middle - way * radius * 0.1, rng.uniform(3, 9)
            pen.line([tab + way * half, tab - way * half * rng.uniform(0.7, 1.5)], 2 * half)
        blur = pick(rng, (0, spread(rng, 0.5, 8)))
        cover = 1 - pen.cover(blur)
        if canvas.modality in ("skin", "colour") and rng.random() < 0.4:  # a lens fringes its rim with colour
            fringe = (4 * (1 - pen.cover(blur + 1.5))).clip(0, 1)
            canvas.stain(fringe, pick(rng, [(60, 255, 230), (120, 150, 255), (255, 170, 60)]))
    canvas.paint(cover, level)


def stripes(canvas):
    """Ribs, ridges, a grid's lines or interference: regular, but all over."""
    rng = canvas.rng
    y, x = np.indices((canvas.side,) * 2, np.float32) * SIDE / canvas.side
    across, down = heading(pick(rng, (0, np.pi / 2, rng.uniform(0, 7))))
    phase = (x * across + y * down) / spread(rng, 3, 30) + pick(rng, (0, 0.2)) * canvas.field(3)
    canvas.pixels += (spread(rng, 1.5, 22) * np.sin(2 * np.pi * phase))[..., None]


def symmetry(canvas):
    """A body's midline, about which chance shapes look designed."""
    half = canvas.side // 2
    canvas.pixels[:, -half:] = 0.85 * canvas.pixels[:, :half][:, ::-1] + 0.15 * canvas.pixels[:, -half:]
