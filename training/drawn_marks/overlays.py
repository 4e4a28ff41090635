"""What a scanner lays over a picture to measure it: calipers, scales and Doppler colour."""

import numpy as np

from drawn_marks.canvas import SIDE, blob, curve, heading, pick, rectangle, spread
from drawn_marks.letters import lettering


def _dotted(pen, start, end, gap, dash, width):
    length = np.hypot(*(end - start)) + 1e-6
    along = (end - start) / length
    for at in np.arange(0, length, gap):
        pen.line([start + along * at, start + along * (at + dash)], width)


def caliper(canvas):
    rng = canvas.rng
    pen = canvas.pen(pick(rng, (1, 1, 2, 3)))
    arm = max(spread(rng, 3.5, 15), 2.2 * SIDE / canvas.side)
    width = min(spread(rng, 0.7, 3.6), arm / 2.5)
    start, gap, dash = canvas.place(8), spread(rng, 3, 11), pick(rng, (0.4, 1, 1, 2))
    joined, numbered, hollow = rng.random(3) < (0.65, 0.4, 0.1)
    angle = pick(
        rng, (rng.uniform(0, 7), rng.uniform(0, 7), np.pi / 2 * rng.integers(4) + rng.normal(0, 0.05))
    )
    if rng.random() < 0.1:
        gap, dash = 2, 2  # a solid line
    elif joined and rng.random() < 0.25:  # the middle of a long measurement
        start = start - heading(angle) * 130
    inside = 0 < start.min() < start.max() < SIDE
    for pair in range(pick(rng, (1, 1, 2))):
        length = rng.uniform(2.5 * arm, 110) if pair or inside else 260
        if pair:
            start = start if inside else start + heading(angle) * 105
            angle += np.pi / 2 + rng.normal(0, 0.2)
            start = start + heading(angle - np.pi / 2) * 25 - heading(angle) * length / 2
        end = start + heading(angle) * length
        turn = np.pi / 4 * (rng.random() < 0.35)
        for centre in (start, end):
            centre = np.round(centre * pen.zoom) / pen.zoom
            for way in heading(turn + np.arange(4) * np.pi / 2).T:
                pen.line([centre + way * arm * 0.35 * hollow, centre + way * arm], width)
        if joined:
            _dotted(pen, start, end, gap, dash, min(width, 1.5))
        if numbered:
            digit = lettering(rng, str(rng.integers(1, 5)), rng.uniform(1.7, 2.4) * arm * pen.zoom)
            pen.stamp(digit, start + heading(angle + np.pi + rng.normal(0, 0.8)) * arm * 1.9)
    canvas.lay("caliper", pen.cover())


def scale(canvas):
    """A depth scale or a scale bar, drawn along a row or a column."""
    rng = canvas.rng
    pen, centre = canvas.pen(pick(rng, (1, 1, 2))), canvas.place(6)
    along = heading(np.pi / 2 * rng.integers(2))
    out, gap, tick = along[::-1] * pick(rng, (-1, 1)), spread(rng, 4, 26), spread(rng, 4, 18)
    count, long = pick(rng, (5, 5, 5, 7, 11, 30, 30)), pick(rng, (1, 1, 2, 5, 5))
    width, band = min(spread(rng, 0.8, 3), gap / 2.4, tick / 2.5), canvas.pen(1)
    feet = centre + (np.arange(count) - count // 2)[:, None] * gap * along
    for index, foot in enumerate(feet):
        pen.line([foot, foot + out * tick * (1.7 if long > 1 and index % long == 0 else 1)], width)
    if rng.random() < 0.35:
        pen.line(feet[[0, -1]], width)
    band.line(feet[[0, -1]] + out * tick / 2, tick)
    canvas.lay("ruler", pen.cover(), np.maximum(band.cover(), pen.cover()))


def doppler(canvas):
    """Patches of red to yellow and blue to cyan, which replace the grey, often inside a thin frame."""
    rng, before = canvas.rng, canvas.pixels.copy()
    covers, (power, flat) = [], rng.random(2) < (0.25, 0.3)
    for _ in range(rng.integers(1, 5)):
        pen, centre = canvas.pen(1), canvas.place()
        if rng.random() < 0.6:
            pen.fill(blob(rng, centre, spread(rng, 2.5, 24), 0.05 if flat else 0.25))
        else:
            pen.line(curve(rng, centre, rng.uniform(10, 70), 0.2), spread(rng, 3, 16))
        depth = pen.cover(2) + 0.12 * canvas.field(24)
        cover = ((depth > 0.35) & (pen.cover(1) > 0.05)).astype(np.float32)
        speed = (depth * rng.uniform(0.4, 1.1) + 0.18 * canvas.field(10)).clip(0, 1)
        if flat:
            cover, speed = pen.cover(pick(rng, (0, 1))), np.full_like(speed, rng.uniform(0.3, 0.58))
        ramp = np.stack([90 + 330 * speed, 480 * speed - 220, 0 * speed + rng.uniform(0, 30)], -1).clip(
            0, 255
        )
        canvas.paint(cover, ramp if power or rng.random() < 0.5 else ramp[..., ::-1] + (0, 25, 0))
        covers.append(cover)
    canvas.label("doppler", np.max(covers, 0), before)
    if rng.random() < 0.3:
        pen, half = canvas.pen(1), rng.uniform(40, 120, 2)
        pen.line(rectangle(canvas.place() + half * rng.choice((-1, 1), 2), half), 1)
        canvas.lay("other", pen.cover(), colour=pick(rng, [(170, 170, 70), (0, 200, 0), 220]))
