"""Columns of text as numbers, whichever way the file spells them."""

import polars as pl

from paratope.files.tables.units import without_multiples

_GROUPED = r"[1-9][0-9]{0,2}(?:%s[0-9]{3})+"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_NUMBER = r"^[-+]?(?:(?:[0-9]+|%s)(?:%s[0-9]*)?|%s[0-9]+)(?:[eE][-+]?[0-9]+)?$"
_PATTERNS = {
    ".": _NUMBER % (f"{_GROUPED % ','}|{_LAKHS}", "[.]", "[.]"),
    ",": _NUMBER % (_GROUPED % "[.]", ",", ","),
}
_CLOCK = r"^(?:([0-9]+) days?,? )?([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?$"
_CURRENCIES = "$€£¥₹"
#: Three or more answers to a question, as 1,3,4. No number is written so.
CHOICES = r"^[0-9]{1,2}(,[0-9]{1,2}){2,}$"
#: Countries that put these signs in front group digits with commas.
_GROUPED_MONEY = r"^[-(]?[$£¥₹] ?-?[1-9][0-9]{0,2},[0-9]{3}\)?$"
_FULL_WIDTH = {chr(ord(letter) + 0xFEE0): letter for letter in "0123456789.,+-%"}
_INFINITE = r"(?i)^[-+]?(inf|infinity|∞)$"


def plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The column, if every cell is a number as a program writes it, and it is not one of codes."""
    for dtype in (pl.Int64, pl.Float64):
        if cells.head(16).cast(dtype, strict=False).null_count() == cells.head(16).null_count():
            numbers = cells.cast(dtype, strict=False)
            if dtype == pl.Float64 and (is_nan := numbers.is_nan().fill_null(False)).any():
                return plain_numbers(cells.set(is_nan, None))
            if numbers.null_count() == cells.null_count():
                return None if are_codes(cells, dtype == pl.Int64) else numbers
    return None


def are_codes(cells: pl.Series, fit_integers: bool = False) -> bool:
    """Whether all are digits, and some would lose a leading zero or their end as numbers."""
    if fit_integers:
        return bool((cells.str.starts_with("0") & (cells.str.len_bytes() > 1)).any())
    if not all(part.str.contains("^[0-9]+$").all() for part in (cells.head(16), cells)):
        return False
    return are_codes(cells, True) or cells.cast(pl.Int64, strict=False).count() < cells.count()


def proves_point(cells: pl.Series) -> bool:
    """Whether a cell can only have a decimal point. 1.5 is such a cell, and 1.234 is not."""
    point, comma = (cells.str.contains(pattern) for pattern in _PATTERNS.values())
    return bool((point & ~comma).any())


def currency_of(cells: pl.Series) -> str:
    """The sign of the first cell that has one."""
    signs = cells.filter(cells.str.contains_any(list(_CURRENCIES))).head(1)
    return signs.str.extract(f"([{_CURRENCIES}])").item() if len(signs) else ""


def may_be_choices(cells: pl.Series) -> bool:
    """Whether cells such as 1,3 join answers that other cells have alone."""
    if not cells.str.contains(r"^[0-9]{1,2}(,[1-9][0-9]?)*$").all() or cells.n_unique() > 1000:
        return False
    distinct = set(cells.drop_nulls().unique())
    lists = [cell.split(",") for cell in distinct if "," in cell]
    alone = [answer in distinct for answers in lists for answer in answers]
    has_repeats = any(len(set(answers)) < len(answers) for answers in lists)
    return not has_repeats and 2 * sum(alone) > len(alone)


def readings(cells: pl.Series, unit: str) -> dict[str, pl.Series]:
    """The column with each decimal mark; null where that gives no number."""
    cells, factors = without_multiples(cells, unit)
    digits, found = _bare(cells, unit), {}
    is_percent, is_infinite = cells.str.ends_with("%"), digits.str.contains(_INFINITE)
    for mark, pattern in _PATTERNS.items():
        plain = digits.str.replace_all("," if mark == "." else ".", "", literal=True)
        plain = plain.str.replace(",", ".", literal=True).str.replace("∞", "inf", literal=True)
        fits = digits.str.contains(pattern) | is_infinite
        fits = fits & ~cells.str.contains(_GROUPED_MONEY) if mark == "," else fits
        plain = plain.set(~fits.fill_null(False), None)
        numbers = plain.cast(pl.Int64, strict=False)
        if numbers.count() < plain.count() or is_percent.any():
            numbers = plain.cast(pl.Float64, strict=False)
            numbers = (numbers / 100).zip_with(is_percent.fill_null(False), numbers)
        found[mark] = numbers if factors is None else numbers * factors
    return found


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Without unit, percent sign and spaces between thousands, with a plain minus in front, with
    true as 1, and with a clock as seconds. A cell with another unit or currency keeps that."""
    if not cells.str.contains("[^0-9.,+-]|-$").any():
        return cells
    cells = cells.str.replace_many(_FULL_WIDTH)
    if cells.str.contains(":", literal=True).any():
        parts = cells.str.extract_groups(_CLOCK).struct.unnest().cast(pl.Float64, strict=False)
        hours = 24 * parts["1"].fill_null(0) + parts["2"]
        seconds = 3600 * hours + 60 * parts["3"] + parts["4"].fill_null(0)
        written = (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.String) + "e-6"
        cells = written.zip_with(written.is_not_null(), cells)  # with no mark that could mislead
    if unit and unit in _CURRENCIES:  # for 0, an accountant writes a dash
        cells = cells.str.replace(rf"\s*[{unit}]\s*", "").str.replace("^-$", "0")
    return (
        cells.str.strip_suffix(unit)
        .str.replace(r"\s*(%|CR)?$", "")
        .str.replace("(?i)^true$", "1")
        .str.replace("(?i)^false$", "0")
        .str.replace("\N{MINUS SIGN}", "-")
        .str.replace(r"^\((.*\d.*)\)$|^([0-9].*?)(?:-| ?DR)$", "-$1$2")
        .str.replace_all("[\\s'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b", "$1")
    )
