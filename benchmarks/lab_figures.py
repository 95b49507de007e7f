"""Figures as a lab's framework saves them: matplotlib's RGBA PNGs, with its metadata, each unlike every other."""

import io
import random
import struct
import zlib
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

# In inches and dots per inch. The first is like QUAlibrate's and LabOne Q's, 42 KB; the second like Quantify's.
USUAL, LARGE = (6.7, 5.0, 100), (11.5, 7.2, 300)
_PLOTS = 16


def figure(number, size=USUAL):
    """One of a few plots, with the number in its last row of pixels. Only that row is compressed anew."""
    head, compressor, compressed, width = _plot(number % _PLOTS, size)
    marks = b"".join(b"\0\0\0\xff" if number >> bit & 1 else b"\xff" * 4 for bit in range(32))
    own = compressor.copy()
    last_row = own.compress(b"\0" + marks.ljust(4 * width, b"\xff")) + own.flush()
    return head + _chunk(b"IDAT", compressed + last_row) + _chunk(b"IEND", b"")


def stand_in(number):
    """Noise in a file of the usual size. It has a twentieth of the pixels, so an old night is quick to build."""
    saved = io.BytesIO()
    Image.frombytes("RGB", (118, 118), random.Random(number).randbytes(3 * 118**2)).save(saved, "PNG", compress_level=0)
    return saved.getvalue()


def drawn(seed, size=USUAL):
    """A plot of its own. It is slower to make than `figure`, whose files Git would pack far better than a lab's."""
    rng, saved = np.random.default_rng(seed), io.BytesIO()
    drawing, delays = Figure(size[:2]), np.linspace(0, 300, 251)
    curve = np.exp(-delays / rng.uniform(30, 90))
    axes = drawing.add_subplot(xlabel="Delay (μs)", ylabel="Population", title="Simulated decay")
    axes.plot(delays, curve + rng.normal(0, 0.04, len(delays)), ".-", delays, curve, "--")
    drawing.savefig(saved, format="png", dpi=size[2])
    return saved.getvalue()


@cache
def _plot(seed, size):
    """A PNG up to its pixels, and a compressor that has had all their rows but the last."""
    data, pixels = drawn(seed, size), b""
    first = at = data.index(b"IDAT") - 4
    while data[at + 4 : at + 8] == b"IDAT":
        length = int.from_bytes(data[at : at + 4])
        pixels, at = pixels + data[at + 8 : at + 8 + length], at + length + 12
    width, compressor = int.from_bytes(data[16:20]), zlib.compressobj()
    return data[:first], compressor, compressor.compress(zlib.decompress(pixels)[: -4 * width - 1]), width


def _chunk(kind, body):
    return struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", zlib.crc32(kind + body))
