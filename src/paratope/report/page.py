"""One self-contained HTML page, of figures, tables and findings."""

import base64
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from paratope.detect.findings import Finding
from paratope.files.atomic import atomic_write
from paratope.report.figures import picture
from paratope.runtime.errors import printable


class Page:
    """All text is escaped, and pictures are images, in which a browser runs nothing."""

    def __init__(self, title: str, subtitle: str, facts: dict[str, Any]) -> None:
        self._head = {"title": title, "subtitle": subtitle, "facts": facts}
        self._sections = list[Any]()

    def figure(
        self,
        heading: str,
        draw: Callable[[Any], Any],
        size: tuple[float, float],
        note: str = "",
        *,
        is_dense: bool = False,
    ) -> None:
        format, kind = ("png", "png") if is_dense else ("svg", "svg+xml")
        source = (
            f"data:image/{kind};base64,{base64.b64encode(picture(draw, size, format)).decode()}"
        )
        self._sections.append(
            {"heading": heading, "note": note, "source": source, "width": round(size[0] * 108)}
        )

    def table(
        self, heading: str, columns: Sequence[str], rows: Iterable[Sequence[Any]], note: str = ""
    ) -> None:
        self._sections.append(
            {"heading": heading, "note": note, "columns": columns, "rows": list(rows)}
        )

    def findings(self, heading: str, findings: Sequence[Finding], note: str = "") -> None:
        if findings:
            self._sections.append({"heading": heading, "note": note, "findings": findings})

    def write(self, path: str) -> None:
        from jinja2 import Environment, PackageLoader

        loader = PackageLoader("paratope.report")
        environment = Environment(loader=loader, autoescape=True, finalize=_shown, trim_blocks=True)
        text = environment.get_template("page.html").render(self._head, sections=self._sections)
        with atomic_write(path) as file:
            file.write(text.encode())


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.6g}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
