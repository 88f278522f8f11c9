"""Columns of text as dates, whichever way the file spells them."""

from datetime import date
from typing import cast

import polars as pl

from paratope.files.tables.options import DATE_ORDERS

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
#: Layouts that polars reads quickly, and the least length of each.
_ISO = {
    "%Y-%m-%d": 10,
    "%Y-%m-%d %H:%M:%S": 19,
    "%Y-%m-%dT%H:%M:%S": 19,
    "%Y-%m-%dT%H:%M:%S%.fZ": 20,
}
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)$"
_DATE = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>\d{{4}}|\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    rf"(?<b>\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?[-/., ] ?(?<c>\d{{4}}|\d{{1,2}})\.?"
    r"(?:(?:T|,? +|:)(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)"
    r"(?::(?<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r" ?(?<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)


def may_be_dates(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^(\d+|\p{L}{3,})[-/., ].*\d").any()) and bool(
        cells.str.contains(_DATE).any()
    )


def from_counts(cells: pl.Series) -> pl.Series:
    """Dates that were saved as numbers, spelled as dates again: 20240131, the days of a
    spreadsheet, and seconds or milliseconds since 1970. Their ranges lie far apart."""
    count = pl.first().str.replace(",", ".").cast(pl.Float64, strict=False)
    milliseconds = (
        pl.when(count.is_between(20_000, 60_000))
        .then(1000 * ((count - 25_569) * 86_400).round())
        .when(count.is_between(1e8, 4e9))
        .then(1000 * count)
        .when(count.is_between(1e11, 4e12))
        .then(count)
    )
    moment = milliseconds.round().cast(pl.Int64).cast(pl.Datetime("ms")).dt.strftime("%F %T%.f")
    compact = pl.first().str.replace(_COMPACT, "$1-$2-$3")
    return cells.to_frame().select(pl.coalesce(moment, compact)).to_series()


def compact(numbers: pl.Series) -> pl.Series | None:
    """The dates, if all these whole numbers are ones such as 20240131."""
    low, high = cast(int, numbers.min() or 0), cast(int, numbers.max() or 0)
    if not 1900_01_01 <= low <= high < 2100_01_01 or numbers.count() < 20:
        return None
    days = numbers.cast(pl.String).str.to_date("%Y%m%d", strict=False)
    return days if days.count() == numbers.count() else None


def without_zeros(cells: pl.Series) -> pl.Series:
    """Databases write a date of zeros for none."""
    return cells.set(cells.str.contains("^00[-0./: ]{6,}$").fill_null(False), None)


def iso(cells: pl.Series) -> pl.Series | None:
    """The dates, if all have one of the usual layouts of ISO 8601. This is the quick way."""
    if not cells.head(100).str.contains(r"^\d{4}-").all():
        return None
    for layout, length in _ISO.items():
        dtype = pl.Datetime("us") if "%H" in layout else pl.Date()
        if cells.head(1).str.strptime(dtype, layout, strict=False).count():
            parsed = cells.str.strptime(dtype, layout, strict=False, cache=False)
            # polars also takes 10:30:5 and the year 24, which the general pattern reads otherwise.
            is_padded = cast(int, cells.str.len_bytes().min()) >= length
            if "%.f" in layout:  # whose fraction can make up for a missing digit
                is_padded = cells.str.slice(length - 1, 1).is_in([".", "Z"]).all()
            is_modern = cast(date, parsed.min()).year >= 1000
            if parsed.count() == cells.count() and is_padded and is_modern:
                return parsed
    return None


def readings(cells: pl.Series) -> dict[str, pl.Series]:
    """The column with the day before the month and with it after; null where that is no date.

    The two are equal where the spelling settles the order. Times with a zone become UTC.
    """
    if (parsed := iso(cells)) is not None:
        return dict.fromkeys(DATE_ORDERS, parsed)
    parts = cells.str.extract_groups(_DATE).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first, named_first, named_second = (
        a.str.contains(r"^\d{4}"),
        *(p.str.contains(r"^\D") for p in (a, b)),
    )
    # "1 2 34" is tokens and "1.2.3" a version, not dates.
    is_date = (year_first | (c.str.len_chars() > 1)) & (
        named_first | named_second | (pl.col("mark") != " ")
    )
    digits = pl.when(year_first).then(a).otherwise(c)
    year = _number(digits)
    year += pl.when(digits.str.len_chars() > 2).then(0).when(year < 69).then(2000).otherwise(1900)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(_number("hour"))
        .otherwise(_number("hour") % 12 + 12 * pl.col("half").str.contains("(?i)p").cast(pl.Int64))
    )
    zone = (60 * _number("zone_hour") + _number("zone_minute")) * pl.when(
        pl.col("sign") == "-"
    ).then(-1).otherwise(1)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    clock = pl.duration(
        minutes=60 * hour + _number("minute") - zone,
        microseconds=(seconds * 1e6).round().cast(pl.Int64),
    )
    has_time = parts["hour"].null_count() < len(parts)
    found = {}
    for order in DATE_ORDERS:
        day_first = named_second | (~named_first & ((pl.col("mark") == ".") | (order == "dmy")))
        month = pl.when(year_first | day_first).then(b).otherwise(a)
        month = month.str.to_lowercase().str.head(3).replace(_MONTHS, list(map(str, range(1, 13))))
        day = pl.when(year_first).then(c).when(day_first).then(a).otherwise(b)
        days = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
        moment = days.cast(pl.Datetime("us")) + clock if has_time else days
        found[order] = parts.select(pl.when(is_date).then(moment)).to_series()
    return found


def _number(digits: str | pl.Expr) -> pl.Expr:
    return (
        (pl.col(digits) if isinstance(digits, str) else digits)
        .cast(pl.Int64, strict=False)
        .fill_null(0)
    )
