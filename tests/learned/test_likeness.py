import io
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

from qverdict.figures import prepare
from qverdict.learned import likeness

unit_vectors = partial(likeness.unit_vectors, uses_weights=False)


def line(start, end):
    image, data = Image.new("RGB", (320, 240), "white"), io.BytesIO()
    ImageDraw.Draw(image).line([(20, start), (300, end)], "navy", 3)
    image.save(data, "PNG")
    return prepare(data.getvalue(), "line.png")


def test_without_weights_look_alikes_are_near_and_no_figure_is_read_twice(tmp_path):
    pictures = [line(20, 220), line(220, 20), line(24, 216)]
    unread = {picture.figure.sent: picture.sent_bytes for picture in pictures}
    figures = [picture.figure for picture in pictures]

    vectors = unit_vectors([*figures, figures[0]], lambda figure: unread.pop(figure.sent), tmp_path)

    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[2] > 0.8 > vectors[0] @ vectors[1]
    assert (unit_vectors(figures, lambda figure: unread[figure.sent], tmp_path) == vectors[:3]).all()
    assert len(unit_vectors([], unread.get, tmp_path)) == 0


def test_a_damaged_cache_is_made_again(tmp_path):
    picture = line(20, 220)
    first = unit_vectors([picture.figure], lambda _: picture.sent_bytes, tmp_path)
    [cached] = tmp_path.rglob("*.npy")
    for kept in (0, 40, 200):
        cached.write_bytes(cached.read_bytes()[:kept])
        assert (unit_vectors([picture.figure], lambda _: picture.sent_bytes, tmp_path) == first).all()
