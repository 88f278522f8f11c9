"""Columns of text as numbers, whichever way the file spells them."""

import polars as pl

from paratope.files.tables.rows import Rows

_GROUPED = r"[1-9]\d{0,2}(?:%s\d{3})+"
_SPELLINGS = {
    ".": rf"^[-+]?(?:(?:\d+|{_GROUPED % ','})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?$",
    ",": rf"^[-+]?(?:(?:\d+|{_GROUPED % '[.]'})(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?$",
}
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
    """Without currency, percent signs and spaces between thousands, and with a plain minus."""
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
    """Read `cells` with this decimal mark. With None, no cell may have a comma."""
    digits = bare(cells)
    if mark is None and (has_comma := digits.str.contains(",", literal=True)).any():
        row = has_comma.arg_true()[0]
        raise rows.error(
            row,
            f"{cells[row]!r} in column {cells.name!r} could have a decimal comma or a thousands "
            "separator; say which with --decimal comma or --decimal point",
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
