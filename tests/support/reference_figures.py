"""The figures whose features were recorded from the reference implementation."""

import math

from PIL import Image, ImageDraw


def reference_figures():
    """Of rectangles alone, which every Pillow draws alike."""
    curves = {
        "decay": ((600, 360), "white", "navy", lambda x: math.exp(-5 * x)),
        "fringes": ((224, 224), "#181818", "orange", lambda x: math.cos(12 * x) ** 2),
        "peak": ((150, 400), "#eaeaf2", "crimson", lambda x: 1 / (1 + 400 * (x - 0.4) ** 2)),
    }
    figures = {}
    for name, ((width, height), paper, ink, curve) in curves.items():
        figures[name] = Image.new("RGB", (width, height), paper)
        for x in range(0, width, 4):
            y = round(height * (0.9 - 0.8 * curve(x / width)))
            ImageDraw.Draw(figures[name]).rectangle((x, y, x + 3, y + 3), ink)
    return figures
