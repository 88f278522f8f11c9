"""Units after numbers. Dashboards change theirs from cell to cell, as in 600 ms and 2.59 s."""

import re

import polars as pl

_UNIT = r"[^\W\d_]{1,5}(?:/[^\W\d_]{1,3})?|°[CF]?"
_NUMBER_WITH_UNIT = re.compile(rf"[-+\d.,\s]*\d ?({_UNIT})")

_SECONDS = {"ns": 1e-9, "ms": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "mins": 60.0}
_SECONDS |= dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 1e-6)
_SECONDS |= dict.fromkeys(("h", "hour", "hours"), 3600.0) | dict.fromkeys(("day", "days"), 86400.0)
_PREFIXES = {"": 1.0, "k": 1e3}
_PREFIXES |= {prefix: 1000.0**power for power, prefix in enumerate("KMGT", 1)}
_PREFIXES |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGT", 1)}
_FAMILIES = [
    _SECONDS,
    *(
        {prefix + base: size for prefix, size in _PREFIXES.items()}
        for base in ("B", "B/s", "b/s", "bps")
    ),
]


def common_unit(cells: pl.Series) -> str:
    """That of the first cell, if every cell with a digit has it or a multiple of it."""
    match = _NUMBER_WITH_UNIT.fullmatch(cells.drop_nulls()[0])
    if not match or match[1] in ("CR", "DR"):  # which are signs
        return ""
    own = _units_of(cells.filter(cells.str.contains(r"\d")))
    return match[1] if own.is_in(list(_sizes_in(match[1]))).fill_null(False).all() else ""


def without_multiples(cells: pl.Series, unit: str) -> tuple[pl.Series, pl.Series | None]:
    """The cells without any multiple of `unit`, and their factors if there was one."""
    if len(sizes := _sizes_in(unit)) == 1:
        return cells, None
    own = _units_of(cells)
    is_multiple = (own.is_in(list(sizes)) & (own != unit)).fill_null(False)
    if not is_multiple.any():
        return cells, None
    bare = cells.str.replace(rf"(?:{_UNIT})$", "").zip_with(is_multiple, cells)
    return bare, own.replace_strict(sizes, default=1.0, return_dtype=pl.Float64)


def _sizes_in(unit: str) -> dict[str, float]:
    """The units of the same quantity, and how many of `unit` each is."""
    family = next((family for family in _FAMILIES if unit in family), {unit: 1.0})
    return {name: size / family[unit] for name, size in family.items()}


def _units_of(cells: pl.Series) -> pl.Series:
    return cells.str.extract(rf"\d\s*({_UNIT})$")
