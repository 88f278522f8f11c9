"""Columns of text as numbers, whichever way the file spells them."""

import re

import polars as pl

from paratope.files.tables.rows import Rows

_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_SPELLINGS = {
    ".": rf"^[-+]?(?:(?:\d+|{_GROUPED % ','})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$",
    ",": rf"^[-+]?(?:(?:\d+|{_GROUPED % '[.]'})(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?$",
}
_CLOCK = r"^(\d+):(\d\d):(\d\d(?:\.\d+)?)$"
_INFINITE = r"(?i)^[-+]?(inf|infinity|∞)$"


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The column, if every cell is a number as a program writes it; the quick and usual case."""
    for dtype in (pl.Int64, pl.Float64):
        if cells.head(16).cast(dtype, strict=False).null_count() == cells.head(16).null_count():
            numbers = cells.cast(dtype, strict=False)
            if numbers.null_count() == cells.null_count():
                return numbers.fill_nan(None) if dtype == pl.Float64 else numbers
    return None


def bare(cells: pl.Series) -> pl.Series:
    """Without currency, percent signs, spaces between thousands and a unit that all cells have,
    with a plain minus, and with h:mm:ss as seconds."""
    filled = cells.drop_nulls()
    if len(filled) and filled.head(20).str.contains(_CLOCK).any():
        parts = cells.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64, strict=False)
        seconds = (3600 * parts["1"] + 60 * parts["2"] + parts["3"]).cast(pl.String)
        return seconds.zip_with(seconds.is_not_null(), cells).alias(cells.name)
    unit = re.search(
        r"(?<=\d) ?[^\W\d_]{1,5}(/[^\W\d_]{1,3})?$|(?<=\d) ?°[CF]?$",
        filled[0] if len(filled) else "",
    )
    if unit and filled.str.ends_with(unit[0]).all():
        cells = cells.str.strip_suffix(unit[0])
    return (
        cells.str.replace(r"^\((.*\d.*)\)$", "-$1")
        .str.replace("\N{MINUS SIGN}", "-")
        .str.replace_all(r"[$€£¥]\s*|\s*[$€£¥%]$", "")
        .str.replace_all("[\\s'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b", "$1")
    )


def is_number(cells: pl.Series) -> pl.Series:
    """Of `bare` cells, in either spelling."""
    return cells.str.contains("|".join(f"(?:{each})" for each in (*_SPELLINGS.values(), _INFINITE)))


def decimal_marks(cells: pl.Series) -> set[str]:
    """The marks that some `bare` cell proves to be decimal. 1,234 and 1.234 prove neither."""
    point, comma = (cells.str.contains(spelling) for spelling in _SPELLINGS.values())
    return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def to_numbers(rows: Rows, cells: pl.Series, mark: str | None) -> pl.Series:
    """Read `cells` with this decimal mark. With None, no cell may have a comma; nor a point
    in a file of semicolons, which is how lands that group digits with points save their tables."""
    digits = bare(cells)
    if (
        mark is None
        and (is_unsure := digits.str.contains("[.,]" if rows.separator == ";" else ",")).any()
    ):
        row = is_unsure.arg_true()[0]
        raise rows.error(
            row,
            f"{cells[row]!r} in column {cells.name!r} could have a decimal "
            f"{'comma' if ',' in cells[row] else 'point'} or a thousands separator; "
            "say which with --decimal comma or --decimal point",
        )
    mark = mark or "."
    if (misfits := ~digits.str.contains(f"(?:{_SPELLINGS[mark]})|(?:{_INFINITE})")).any():
        row = misfits.arg_true()[0]
        word = "comma" if mark == "," else "point"
        raise rows.error(
            row, f"{cells[row]!r} in column {cells.name!r} does not fit a decimal {word}"
        )
    digits = digits.str.replace_all("," if mark == "." else ".", "", literal=True)
    numbers = plain_numbers(digits.str.replace(",", ".", literal=True).str.replace("∞", "inf"))
    if numbers is None:  # digits of another script
        raise rows.error(0, f"column {cells.name!r} has numbers that cannot be read")
    is_percent = cells.str.ends_with("%").fill_null(False)
    return (
        (numbers / 100).zip_with(is_percent, numbers.cast(pl.Float64))
        if is_percent.any()
        else numbers
    )
