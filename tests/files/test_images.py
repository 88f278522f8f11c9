import io
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, TiffImagePlugin

from paratope import InputError, read_images
from paratope.files import images
from paratope.files.images import read_array
from paratope.files.text import Source


def shape(method, *arguments, **options):
    image = Image.new("1", (32, 32))
    getattr(ImageDraw.Draw(image), method)(*arguments, **{"fill": 1} | options)
    return np.array(image)


ELL = shape("line", [(10, 6), (10, 24), (24, 24)], width=4)
TILE = shape("rounded_rectangle", (0, 0, 31, 31), 6)
DISC, HOLE = shape("ellipse", (0, 0, 31, 31)), shape("ellipse", (3, 3, 28, 28))
ALL = np.ones((32, 32), bool)
PICTURES = {
    "dark glyph": ([(ELL, 0)], ELL),
    "light glyph": ([(ELL, 255)], ELL),
    "grey glyph": ([(ELL, 150)], ELL),
    "glyph that leaves only the corners": ([(TILE, 0)], TILE),
    "dark glyph on a light tile": ([(TILE, 255), (ELL, 0)], ELL),
    "dark glyph on a light disc": ([(DISC, 230), (ELL, 20)], ELL),
    "light glyph on a dark tile": ([(TILE, 20), (ELL, 255)], ELL),
    "dark ring around white": ([(DISC, 0), (HOLE, 255)], DISC & ~HOLE),
    "opaque throughout": ([(ALL, 255), (ELL, 0)], ELL),
    "glyph cut out of a page": ([(~ELL, 255)], ELL),
    "nothing": ([], ~ALL),
}


@pytest.mark.parametrize("hidden", [0, 255])
@pytest.mark.parametrize("name", PICTURES)
def test_the_ink_is_what_a_person_sees(name, hidden, tmp_path):
    layers, ink = PICTURES[name]
    pixels = np.full((32, 32, 4), (hidden, hidden, hidden, 0), np.uint8)
    for where, grey in layers:
        pixels[where] = (grey, grey, grey, 255)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    np.testing.assert_allclose(read_images(tmp_path)[0][0], ink, atol=1e-6)


def tiff(*pages):
    """Each page is a bitmap and its subfile type."""
    with TiffImagePlugin.AppendingTiffWriter(file := io.BytesIO()) as writer:
        for bitmap, kind in pages:
            Image.fromarray(bitmap).save(writer, "tiff", tiffinfo={254: kind})
            writer.newFrame()
        return file.getvalue()


def test_each_page_of_a_tiff_is_an_item_but_no_thumbnail_is(write, tmp_path, monkeypatch):
    write("book.tif", tiff((ELL, 2), (ELL[::2, ::2], 1), (~ELL.T, 2)))
    write("photo.tif", tiff((ELL, 0), (ELL[::2, ::2], 1)))
    bitmaps, names = read_images(tmp_path)
    assert names == ["book.tif#1", "book.tif#2", "photo.tif"]
    np.testing.assert_array_equal(bitmaps, [ELL, ELL.T, ELL])
    monkeypatch.setattr(images, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="limit of 2 pages"):
        read_images(tmp_path)


def test_a_damaged_later_page_is_read_or_refused(write):
    sound, draw, refused = tiff(*[(ELL[:8], 2)] * 3), random.Random(0), 0
    for _ in range(300):
        content = bytearray(sound)
        content[draw.randrange(len(sound) // 3, len(sound))] = draw.choice([0, 1, 2, 5, 11, 255])
        try:
            read_images(write("a.tif", bytes(content)))
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_an_array_of_images_with_opacity_has_one_bitmap_for_each(tmp_path):
    pixels = np.full((5, 8, 8, 4), 255, np.uint8)
    pixels[:, 3, 2:6, :3] = 0
    np.save(path := tmp_path / "images.npy", pixels)
    assert np.array_equal(read_array(Source(path)), pixels[..., 0] == 0)
