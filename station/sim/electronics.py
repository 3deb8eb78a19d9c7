"""Painters for the components of a circuit board. `marking` tells one type from another of the same size."""

from collections.abc import Callable

import numpy as np

from station.sim.sketch import Sketch

Painter = Callable[[Sketch, str], None]

TIN = 215
EPOXY = 44


def pin_offsets(length: float, pitch: float) -> list[float]:
    count = max(int(length / pitch), 1)
    return [(index - (count - 1) / 2) * pitch for index in range(count)]


def processor(sketch: Sketch, marking: str) -> None:
    side = sketch.width - 4
    for offset in pin_offsets(side - 22, 5.5):
        sketch.box(offset, 0, 2.8, side, TIN, relief=1)
        sketch.box(0, offset, side, 2.8, TIN, relief=1)
    sketch.box(0, 0, side - 16, side - 16, EPOXY, 2.5, relief=3)
    sketch.disc(-side * 0.29, -side * 0.29, 6, 30, relief=-2)
    sketch.text(0, -side * 0.08, marking, side * 0.12, 165)
    sketch.text(0, side * 0.12, "2641 B", side * 0.085, 135)
    sketch.grain(0.04)


def chip(sketch: Sketch, marking: str) -> None:
    width, height = sketch.width - 4, sketch.height - 4
    for offset in pin_offsets(width, 9):
        sketch.box(offset, 0, 4.2, height, TIN, relief=1.4)
    sketch.box(0, 0, width, height * 0.62, EPOXY, 1.5, relief=2.5)
    sketch.disc(4.5 - width / 2, height * 0.16, 3.5, 110)
    sketch.text(2, 0, marking, min(height * 0.26, width * 0.85 / len(marking)), 175)
    sketch.grain(0.04)


def resistor(sketch: Sketch, marking: str) -> None:
    width, height = sketch.width - 4, sketch.height - 4
    sketch.box(0, 0, width, height, TIN, 2, relief=2.5)
    sketch.box(0, 0, width * 0.66, height, 32, relief=1)
    sketch.text(0, 0, marking, min(height * 0.56, width * 0.66 / len(marking)), 215)


def capacitor(sketch: Sketch, marking: str) -> None:
    side = sketch.width - 4
    sketch.box(0, 0, side, side, 36, side * 0.16, relief=2)
    sketch.disc(0, 0, side * 0.94, 200, relief=side * 0.09)
    for x in np.arange(0.22, 0.39, 0.015) * side:
        sketch.box(-x, 0, side * 0.03, 2 * np.sqrt((side * 0.4) ** 2 - x**2), 40)
    sketch.text(side * 0.08, -side * 0.11, marking, side * 0.18, 45)
    sketch.text(side * 0.08, side * 0.14, "35V", side * 0.15, 45)
    sketch.grain(0.025)


def crystal(sketch: Sketch, marking: str) -> None:
    width, height = sketch.width - 4, sketch.height - 4
    sketch.box(0, 0, width, height, 150, height * 0.45, relief=1.5)
    sketch.box(0, 0, width - 6, height - 6, 205, height * 0.45 - 3, relief=4)
    sketch.text(0, 0, marking, min(height * 0.34, width * 0.8 / len(marking)), 70)
    sketch.grain(0.025)


def inductor(sketch: Sketch, marking: str) -> None:
    side = sketch.width - 4
    sketch.box(0, 0, side, side, 66, side * 0.18, relief=3)
    sketch.disc(0, 0, side * 0.86, 26)
    sketch.disc(0, 0, side * 0.78, 74, relief=2)
    sketch.grain(0.07)
    sketch.text(0, 0, marking, side * 0.24, 205)


def terminal(sketch: Sketch, marking: str) -> None:
    width, height = sketch.width - 4, sketch.height - 4
    sketch.box(0, 0, width, height, 150, 3, relief=4)
    sketch.box(0, 0, width - 4, 2, 85)
    for y, sign in zip((-height / 4, height / 4), marking, strict=True):
        sketch.disc(-4, y, 34, 28, relief=-3)
        sketch.text(width / 2 - 9, y, sign, 9, 50)
    sketch.grain(0.02)


def screw(sketch: Sketch, marking: str) -> None:
    """A "+" has a cross recess, anything else a slot."""
    side = sketch.width - 4
    sketch.disc(0, 0, side, 205)
    sketch.disc(0, 0, side * 0.86, 222)
    sketch.box(0, 0, side * (0.62 if marking == "+" else 0.96), side * 0.16, 48, relief=-1)
    if marking == "+":
        sketch.box(0, 0, side * 0.16, side * 0.62, 48, relief=-1)
    sketch.grain(0.03)


def header(sketch: Sketch, marking: str) -> None:
    """A pin stands wherever the marking has an "o"."""
    pitch = (sketch.width - 4) / len(marking)
    for index, mark in enumerate(marking):
        x = (index - (len(marking) - 1) / 2) * pitch
        sketch.box(x, 0, pitch, sketch.height - 4, 38, 3, relief=2.5)
        if mark == "o":
            sketch.box(x, 0, 6, 6, 240, 1, relief=2)


def label(sketch: Sketch, marking: str) -> None:
    width, height = sketch.width - 4, sketch.height - 4
    sketch.box(0, 0, width, height, 228, 3)
    bars = np.random.default_rng(list(marking.encode()))
    for x in pin_offsets(width - 12, 4.5):
        sketch.box(x, -height * 0.17, bars.choice((1.0, 1.8, 3.2)), height * 0.42, 35, 0.2)
    sketch.text(0, height * 0.27, marking, height * 0.24, 35)
