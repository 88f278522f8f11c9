"""Formulas that were never calculated, in an Excel workbook that a program wrote.

calamine gives such a cell as an empty one, so this looks at the XML of the sheet.
"""

import io
import re
import zipfile
import zlib
from xml.etree import ElementTree

_FORMULA = re.compile(rb"<c ([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*))?")
_RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def formula_without_result(content: bytes, sheet: str) -> str | None:
    """The first such cell, as "C2"."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        book = archive.read("xl/workbook.xml")
        cells = archive.read(_member_of(sheet, archive, book))
    except (KeyError, ValueError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error):
        return None  # a workbook of another format
    formulas = _FORMULA.findall(cells) if b"<f" in cells else []
    # A formula of text may have the empty text for its result.
    lacking = [cell for cell, result in formulas if not result and b't="str"' not in cell]
    # XlsxWriter, which pandas uses, saves 0 for every result, and asks for a calculation.
    if b'fullCalcOnLoad="1"' in book and all(result == b"0" for _, result in formulas):
        lacking = [cell for cell, _ in formulas]
    place = re.search(rb'\br="(\w+)"', lacking[0]) if lacking else None
    return place[1].decode() if place else None


def _member_of(sheet: str, archive: zipfile.ZipFile, book: bytes) -> str:
    sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
    link = {each.get("name"): each.get(_RELATIONSHIP) for each in sheets}[sheet]
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {each.get("Id"): each.get("Target", "") for each in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"
