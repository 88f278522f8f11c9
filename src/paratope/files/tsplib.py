"""TSPLIB's files (Reinelt 1991): symmetric problems, and tours."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.files.tables.formats import declared_format
from paratope.files.text import PathLike, Source
from paratope.optimize.tours import cities
from paratope.optimize.tours.cities import Cities
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted

_KEYWORD = re.compile(r"(?im)^[ \t]*(?!(?:nan|inf|infinity)\b)([a-z_]+)\b[ \t]*:?(.*)")
_FIRST_LINE = re.compile(
    r"(?i)\s*((name|type|comment|dimension|edge_weight_\w+)\s*:|\w+_section\s*:?\s*$)"
)
#: The number of coordinates for each type of weight.
_AXES = {"EUC_2D": 2, "EUC_3D": 3, "CEIL_2D": 2, "ATT": 2, "GEO": 2}
#: Whether each lists the upper triangle row by row, and whether it has the diagonal.
_TRIANGLES = {
    f"{half}{diagonal}_{way}": ((half == "UPPER") == (way == "ROW"), bool(diagonal))
    for half in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for way in ("ROW", "COL")
}


class _Entry(NamedTuple):
    line: int
    value: str
    #: The lines from there to the next keyword.
    body: str


def is_tsplib(source: Source) -> bool:
    is_named = source.suffix in (".tsp", ".atsp", ".vrp", ".hcp", ".sop", ".tour")
    return not declared_format(source) and (
        is_named or any(map(_FIRST_LINE.match, source.sample[:1]))
    )


def read_problem(source: Source) -> Cities:
    file = _File(source)
    if "TYPE" in file.entries and (kind := file.word("TYPE")) != "TSP":
        raise file.error("TYPE", f"the type is {kind}, and only TSP, which is symmetric, is solved")
    if "FIXED_EDGES_SECTION" in file.entries:
        raise file.error("FIXED_EDGES_SECTION", "fixed edges are not supported")
    weights = file.word("EDGE_WEIGHT_TYPE")
    if weights not in (*_AXES, "EXPLICIT"):
        known = ", ".join([*_AXES, "EXPLICIT"])
        raise file.error("EDGE_WEIGHT_TYPE", f"the weight type {weights} is not one of {known}")
    count = file.dimension(cities.MAX_CITIES if weights in _AXES else cities.MAX_MATRIX_CITIES)
    names = np.arange(1, count + 1)
    if weights in _AXES:
        names, values = file.nodes(section := "NODE_COORD_SECTION", count, _AXES[weights])
    else:
        values = file.matrix(section := "EDGE_WEIGHT_SECTION", count)
    try:
        metric = weights.replace("3D", "2D")
        found = (
            cities.from_points(values, metric) if weights in _AXES else cities.from_matrix(values)
        )
    except InputError as error:
        raise file.error(section, str(error)) from None
    if "DISPLAY_DATA_SECTION" in file.entries:
        found = replace(found, map=file.nodes("DISPLAY_DATA_SECTION", count, 2)[1])
    title = file.entries["NAME"].value if "NAME" in file.entries else source.path.stem
    return replace(found, names=list(map(str, names.tolist())), title=title.removesuffix(".tsp"))


def read_tour(path: PathLike) -> Array:
    """The tour in a TSPLIB tour file, as the cities' positions, counting from 0."""
    file = _File(Source(path))
    numbers = file.numbers("TOUR_SECTION")
    if -1 not in numbers:
        raise file.error("TOUR_SECTION", "the tour does not end with -1; the file is cut short")
    tour = numbers[: (numbers == -1).argmax()]
    count = file.dimension(cities.MAX_CITIES) if "DIMENSION" in file.entries else len(tour)
    if len(tour) != count or len(np.unique(tour)) != count:
        raise file.error("TOUR_SECTION", f"the tour does not visit each of {count:,} cities once")
    return tour.argsort().argsort()  # ranks, since a problem may number its cities with gaps


def tour_text(title: str, length: str, numbers: Sequence[object]) -> str:
    head = (
        f"NAME : {title}.tour\nCOMMENT : Length = {length}\nTYPE : TOUR\nDIMENSION : {len(numbers)}"
    )
    return "\n".join([head, "TOUR_SECTION", *map(str, numbers), "-1", "EOF\n"])


class _File:
    """A file cut at its keywords, each of which has a value or a section of numbers."""

    def __init__(self, source: Source) -> None:
        self._name, self.entries, line = source.name, dict[str, _Entry](), 1
        before, *parts = _KEYWORD.split(source.text())
        for key, value, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            line, before = line + before.count("\n"), body
            if (key := key.upper()) == "EOF":
                break
            if key in self.entries and key != "COMMENT":
                raise InputError(f"{self._name}, line {line}: a second {key}")
            if body.strip() and not key.endswith("_SECTION"):
                raise InputError(f"{self._name}, line {line}: numbers follow {key}, not a section")
            self.entries[key] = _Entry(line, value.strip(), value + body)

    def error(self, key: str, problem: str, lines_on: int = 0) -> InputError:
        return InputError(f"{self._name}, line {self.entries[key].line + lines_on}: {problem}")

    def word(self, key: str) -> str:
        return "".join(self._entry(key).value.upper().split()[:1])

    def dimension(self, limit: int) -> int:
        word = self.word("DIMENSION")
        if not (word.isdecimal() and len(word) < 12 and 0 < int(word) <= limit):
            raise self.error("DIMENSION", f"the dimension must be from 1 to {limit:,}")
        return int(word)

    def numbers(self, key: str) -> Array:
        lines = [np.empty(0)]
        for place, line in enumerate(self._entry(key).body.split("\n")):
            try:
                lines.append(np.array(line.split(), float))
            except ValueError:
                problem = f"expected numbers, not {line.strip()[:60]!r}"
                raise self.error(key, problem, place) from None
        return np.concatenate(lines)

    def nodes(self, key: str, count: int, axes: int) -> tuple[Array, Array]:
        """The cities' numbers in order, and their coordinates."""
        lines = self._entry(key).body.split("\n")
        places = [place for place, line in enumerate(lines) if line.strip()]
        if len(places) != count:
            cause = "; the file is cut short" if len(places) < count else ""
            problem = f"{key} has {counted(len(places), 'line')} for {count:,} cities{cause}"
            raise self.error(key, problem, max(places, default=0))
        for place in places:
            if len(lines[place].split()) != axes + 1:
                cause = "; the file may be cut short" if place == places[-1] else ""
                raise self.error(key, f"expected a city and {axes} coordinates{cause}", place)
        table = self.numbers(key).reshape(count, axes + 1)
        if not (is_sound := np.isfinite(table).all(axis=1)).all():
            raise self.error(key, "a number is not finite", places[is_sound.argmin()])
        order = table[:, 0].argsort(kind="stable")
        numbers = table[order, 0]
        is_wrong = (np.diff(numbers, prepend=-1) <= 0) | (numbers % 1 != 0) | (numbers > 2**53)
        if is_wrong.any():
            problem = "each city needs a whole number of its own"
            raise self.error(key, problem, places[order[is_wrong.argmax()]])
        return numbers.astype(np.int64), table[order, 1:]

    def matrix(self, key: str, count: int) -> Array:
        form = self.word("EDGE_WEIGHT_FORMAT")
        if form not in (*_TRIANGLES, "FULL_MATRIX"):
            raise self.error("EDGE_WEIGHT_FORMAT", f"the format {form} is not that of a matrix")
        is_upper, has_diagonal = _TRIANGLES.get(form, (True, True))
        wanted = count * (count + 1 if has_diagonal else count - 1) // 2
        wanted, numbers = wanted if form in _TRIANGLES else count * count, self.numbers(key)
        if len(numbers) != wanted:
            cause = "; the file is cut short" if len(numbers) < wanted else ""
            raise self.error(
                key, f"{len(numbers):,} weights, but a {form} of {count:,} has {wanted:,}{cause}"
            )
        if form not in _TRIANGLES:
            return numbers.reshape(count, count)
        matrix, is_listed = np.zeros((count, count)), np.tri(count, k=has_diagonal - 1, dtype=bool)
        is_listed = is_listed.T if is_upper else is_listed
        matrix[is_listed] = matrix.T[is_listed] = numbers
        return matrix

    def _entry(self, key: str) -> _Entry:
        if key not in self.entries:
            raise InputError(f"{self._name}: has no {key}; it is cut short, or not from TSPLIB")
        return self.entries[key]
