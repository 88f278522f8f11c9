"""Images of any size and kind, as bitmaps of one size in which ink is 1 and the background 0."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from paratope.files.text import PathLike, Source, check_unpacked_size, files_below, naming
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, remarks
from paratope.runtime.parameters import whole_number
from paratope.runtime.progress import report

MAX_PIXELS = 50_000_000
MAX_PAGES = 10_000
#: Formats that Pillow reads by itself; it would start another program for some others.
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".gif": "GIF", ".bmp": "BMP"}
_FORMATS |= {
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
    ".pbm": "PPM",
    ".pgm": "PPM",
    ".ppm": "PPM",
}
_USUAL_SIDE, _LARGEST_KEPT = 32, 64
_DRAFT_SIDE = 256
#: A tag of TIFF, and its bits that mark what is no page.
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101


def is_image(path: PathLike) -> bool:
    return Path(path).suffix.lower() in _FORMATS


def read_images(
    paths: PathLike | Iterable[PathLike], *, size: tuple[int, int] | None = None
) -> tuple[Array, list[str]]:
    """Read images, and those below folders: an array (items, height, width), and their names.

    Colour becomes grey, and the background is found in each image, so light on dark reads as dark
    on light does. Images that all have one size, of at most 64 pixels a side, keep it. Otherwise
    the ink of each is fitted into a square of 32 pixels. `size` sets the height and width instead.
    Each page of a TIFF file with several is an item, named as in ``scan.tif#2``.
    """
    files: dict[str, Path] = {}
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for path in map(Path, paths):
        if not path.is_dir():
            files[str(path)] = path
            continue
        inside = files_below(path)
        if others := [file.name for file in inside if not is_image(file)]:
            remarks.info(
                "%s: skipped %s, such as %s", path, counted(len(others), "other file"), others[0]
            )
        for file in filter(is_image, inside):
            files[(file.relative_to(path) if len(paths) == 1 else file).as_posix()] = file
    if not files:
        raise InputError(f"found no image in {', '.join(map(str, paths))}")
    inks, names = [], []
    for number, (name, file) in enumerate(files.items()):
        report("reading images", number / len(files))
        pages = list(_pages(file))
        inks += pages
        names += [f"{name}#{n + 1}" for n in range(len(pages))] if len(pages) > 1 else [name]
    shapes = {ink.shape for ink in inks}
    if size is None:
        is_small = len(shapes) == 1 and max(inks[0].shape) <= _LARGEST_KEPT
        size = inks[0].shape if is_small else (_USUAL_SIDE, _USUAL_SIDE)
    size = (whole_number("height", size[0], 1, 4096), whole_number("width", size[1], 1, 4096))
    return np.array(inks if shapes == {size} else [_fitted(ink, size) for ink in inks]), names


def _pages(path: Path) -> Iterator[Array]:
    """The ink of each page of a TIFF file, or of the first frame of another image."""
    from PIL import Image, ImageOps, ImageSequence

    with naming(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            image: Any = Image.open(file, formats=sorted(set(_FORMATS.values())))
            pages: Any = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
            for number, page in enumerate(pages):
                if number == MAX_PAGES:
                    raise InputError(f"{path}: has more than the limit of {MAX_PAGES:,} pages")
                if number and page.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
                    continue
                if page.width * page.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                page = ImageOps.exif_transpose(page)
                if page.mode.startswith(("I", "F")):  # more than 8 bits a pixel
                    bands = page.convert("F")
                else:
                    bands = page.convert("RGBA").convert(
                        "LA" if page.has_transparency_data else "L"
                    )
                bands = bands.reduce(max(max(bands.size) // _DRAFT_SIDE, 1))
                pixels = np.nan_to_num(np.asarray(bands, np.float32))
                yield (
                    ink_of(pixels)
                    if pixels.ndim == 2
                    else _ink_on_clear(*pixels.transpose(2, 0, 1))
                )
        except InputError:
            raise
        except Image.DecompressionBombError:
            raise InputError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels") from None
        except (OSError, SyntaxError, ValueError, EOFError, TypeError, LookupError):
            raise InputError(f"{path}: not an image, or a damaged one") from None


def _ink_on_clear(grey: Array, alpha: Array) -> Array:
    """What is transparent at the edge is background. So is a tile that a glyph is drawn on."""
    cover = alpha / (alpha.max() or 1)
    solid = cover > 0.5
    if not solid.any() or (solid[[0, -1]].all() and solid[:, [0, -1]].all()):
        backdrop = 255 * (np.average(grey, weights=cover + 1e-9) < 128)  # whichever shows the image
        return ink_of(grey * cover + backdrop * (1 - cover))
    around = np.pad(solid, 1, mode="edge")
    inner = around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    rim = np.median(grey[solid & ~inner])
    drawn = np.mean(abs(grey[solid] - rim) > 64)
    filled = solid.sum() / (solid.any(axis=0).sum() * solid.any(axis=1).sum())
    # A dark rim may be the glyph itself, around a light inside, as in an O.
    is_tile = drawn > 0.01 and (rim >= 192 or (drawn < 0.5 and filled > 0.7))
    ink = cover * abs(grey - (rim if is_tile else 255 * (rim < 192)))
    return (ink / ink.max()).astype(np.float32)


def ink_of(grey: Array) -> Array:
    """From 0 to 1, for one image or a stack. The background fills more, and lies further out."""
    grey = grey.astype(np.float32)
    ink = (grey - grey.min()) / (np.ptp(grey) or 1)
    corners = ink[..., [0, 0, -1, -1], [0, -1, 0, -1]].mean()
    border = np.concatenate([ink[..., [0, -1], :].ravel(), ink[..., [0, -1]].ravel()]).mean()
    return 1 - ink if (2 * corners + border + 2 * ink.mean()) / 5 > 0.5 else ink


def _fitted(ink: Array, size: tuple[int, int]) -> Array:
    from PIL import Image

    rows, columns = (np.flatnonzero((ink > 0.25).any(axis=axis)) for axis in (1, 0))
    result = np.zeros(size, np.float32)
    if len(rows):
        ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        zoom = min(size[0] / ink.shape[0], size[1] / ink.shape[1])
        height, width = (max(round(length * zoom), 1) for length in ink.shape)
        top, left = (size[0] - height) // 2, (size[1] - width) // 2
        resized = Image.fromarray(ink).resize((width, height), Image.Resampling.BILINEAR)
        result[top : top + height, left : left + width] = np.asarray(resized).clip(0, 1)
    return result


def read_array(source: Source) -> Array:
    """A `.npy` file, or the largest array of numbers in a `.npz` file: rows, or bitmaps as ink."""
    content = io.BytesIO(source.content())
    try:
        array = np.load(content, allow_pickle=False)
        if not isinstance(array, np.ndarray):
            members = array.zip.infolist()
            check_unpacked_size(array.zip, "it")
            largest = max(members, key=lambda member: member.file_size).filename
            if len(members) > 1:
                remarks.info("%s: read its largest array, %s", source.name, largest)
            array = np.asarray(array[largest])
    except Exception as error:  # NumPy's header parser, zipfile and zlib each have their own
        raise InputError(f"{source.name}: not an array file that can be read ({error})") from None
    if array.dtype.kind not in "biuf" or array.ndim < 2 or not array.size:
        raise InputError(
            f"{source.name}: holds {array.dtype} of shape {array.shape}, not rows or bitmaps"
        )
    if array.ndim == 2:
        return array
    if array.ndim == 4 and (array.shape[3] in (1, 3) or array.shape[3] == 4 < array.shape[2]):
        # The last axis holds the colours, and perhaps the opacity.
        array = array.mean(axis=3)
    if not np.isfinite(array).all():
        raise InputError(f"{source.name}: has NaN or infinity")
    return ink_of(array.reshape(-1, *array.shape[-2:]))
