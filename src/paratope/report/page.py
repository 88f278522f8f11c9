"""One self-contained HTML page, of figures, tables and findings."""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from paratope.detect.findings import Figure, Group, ShownCell
from paratope.detect.row_tables import runs_of_rows
from paratope.files.atomic import atomic_write
from paratope.report.figures import picture
from paratope.runtime.errors import Transcript, printable

#: In letters: about how many fit beside the count and the score, and where a cell wraps.
_ROOM_FOR_CELLS, _WIDEST_CELL = 92, 28
_PIXELS_PER_INCH = 108
#: Findings with a picture of their own. Each takes a tenth of a second to draw.
_MOST_DRAWN = 10


class Page:
    """All text is escaped, and pictures are images, in which a browser runs nothing."""

    def __init__(self, title: str, subtitle: str, facts: dict[str, Any]) -> None:
        self._head = {"title": title, "subtitle": subtitle, "facts": facts}
        self._sections = list[Any]()

    def introduce(self, sentence: str) -> None:
        """Add to the text below the title."""
        self._head["subtitle"] = f"{self._head['subtitle']} {sentence}"

    def figure(
        self,
        heading: str,
        draw: Callable[[Any], Any],
        size: tuple[float, float],
        note: str = "",
        *,
        is_dense: bool = False,
    ) -> None:
        image = _image(Figure(heading, draw, size), is_dense=is_dense)
        self._sections.append({"heading": heading, "note": note, "image": image})

    def table(
        self, heading: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], note: str = ""
    ) -> None:
        self._sections.append(
            {"heading": heading, "note": note, "columns": columns, "rows": list(rows)}
        )

    def paragraph(self, heading: str, text: str) -> None:
        self._sections.append({"heading": heading, "note": text})

    def findings(self, heading: str, groups: Sequence[Group], note: str = "") -> None:
        examples, tables = [group.example for group in groups], []
        images = [
            _image(found.figure) if found.figure and rank < _MOST_DRAWN else None
            for rank, found in enumerate(examples)
        ]
        widest_name = max((len(found.name) for found in examples), default=0)
        room = _ROOM_FOR_CELLS - min(widest_name, _WIDEST_CELL)
        remaining = zip(groups, images, strict=True)
        for columns, rows in runs_of_rows(examples, _width_of, room):
            tables.append((columns, list(zip(rows, remaining, strict=False))))
        if tables:
            self._sections.append({"heading": heading, "note": note, "tables": tables})

    def write(self, path: str) -> None:
        from jinja2 import Environment, PackageLoader

        loader = PackageLoader("paratope.report")
        environment = Environment(loader=loader, autoescape=True, finalize=_shown, trim_blocks=True)
        said = Transcript.current()
        text = environment.get_template("page.html").render(
            self._head, sections=self._sections, warnings=said.warnings, remarks=said.others
        )
        with atomic_write(path) as file:
            file.write(text.encode())


def _image(figure: Figure, *, is_dense: bool = False) -> dict[str, str]:
    format, kind = ("png", "png") if is_dense else ("svg", "svg+xml")
    content = base64.b64encode(picture(figure.draw, figure.size, format)).decode()
    width = str(round(figure.size[0] * _PIXELS_PER_INCH))
    return {"source": f"data:image/{kind};base64,{content}", "width": width, "alt": figure.heading}


def _width_of(cell: ShownCell) -> int:
    return min(max(len(cell.column), len(cell.text)), _WIDEST_CELL) + 3


def _shown(value: Any) -> str:
    if hasattr(value, "__html__"):  # a macro's result, whose text is escaped already
        return cast(str, value)
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
