"""The cells of the sheet that holds the table, in an Excel or OpenDocument workbook."""

import io
import os
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

from paratope.files.tables.formulas import formula_without_result
from paratope.files.text import Source, check_unpacked_size
from paratope.runtime.errors import InputError, counted, remarks

Cells = list[list[object]]

#: What reading may take: this many bytes, and so many more for each byte of the unpacked file.
_BASE_MEMORY, _MEMORY_PER_BYTE = 256 << 20, 50
#: A sheet with fewer cells may be a cover.
_FEW_CELLS = 100


def sheet_cells(source: Source, wanted: str | None, preferred: str | None = None) -> Cells:
    """Rows of equal length from row 1, without the columns that are empty. None is an empty cell
    or an error. Do not change the rows: the empty ones are one list."""
    content = source.content()
    names, sheets = _read(content, source.name, wanted)
    listed = ", ".join(map(repr, names))
    if wanted is not None and not sheets:
        raise InputError(f"{source.name}: there is no sheet {wanted!r}; the sheets are {listed}")
    filled = {name: cells for name, cells in sheets.items() if cells}
    if not filled and wanted is None and len(sheets) < len(names):
        raise InputError(f"{source.name}: no visible sheet has cells; --sheet picks from {listed}")
    name = preferred if preferred in filled else next(iter(filled or sheets), "")
    if len(filled) > 1 and preferred not in filled:
        name = _table_among(filled, source.name)
    if cell := formula_without_result(content, name or ""):
        raise InputError(
            f"{source.name}, cell {cell}: the result of its formula was not saved, since a program "
            "wrote the workbook; open it in Excel or LibreOffice, and save it again"
        )
    return filled.get(name or "", [])


def _table_among(sheets: dict[str, Cells], file: str) -> str:
    """The first sheet that is no cover, unless a larger one casts doubt on it."""
    sizes = {name: sum(len(r) - r.count(None) for r in cells) for name, cells in sheets.items()}
    largest = max(sizes.values())

    def is_cover(name: str) -> bool:
        is_slight = 5 * sizes[name] <= largest or len(sheets[name][0]) == 1
        return is_slight and sizes[name] < min(_FEW_CELLS, largest)

    first = next(name for name in sheets if not is_cover(name))
    if sizes[first] < min(largest, max(_FEW_CELLS, largest / 2)):
        listed = ", ".join(f"{name!r} ({counted(size, 'cell')})" for name, size in sizes.items())
        raise InputError(f"{file}: say with --sheet which sheet holds the table: {listed}")
    others = ", ".join(repr(name) for name in sheets if name != first)
    remarks.info("%s: read the sheet %r, not %s (--sheet picks another)", file, first, others)
    return first


def _read(content: bytes, file: str, wanted: str | None) -> tuple[list[str], dict[str, Cells]]:
    memory = _BASE_MEMORY + _MEMORY_PER_BYTE * _unpacked_size(content, file)
    reader = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("sheets.py")],
        input=pickle.dumps((content, wanted, memory)),
        capture_output=True,
        env=os.environ | {"RUST_BACKTRACE": "0"},
    )
    if not reader.returncode:
        return pickle.loads(reader.stdout)  # which our own program wrote
    complaint = reader.stderr.decode(errors="replace").strip()
    # Of an OpenDocument file past its own limit, calamine says only that it knows no such format.
    is_open_document = content.startswith(b"mimetype", 30)
    if is_open_document or re.search("memory allocation|MemoryError|Cell limit", complaint):
        raise InputError(
            f"{file}: a sheet spans too many cells, or the workbook is damaged or "
            "encrypted; delete what lies far outside the table, or save the table as CSV"
        )
    cause = complaint.rpartition("\n")[2].split(": ", 1)[-1]
    raise InputError(f"{file}: not a workbook, or a damaged or encrypted one ({cause})")


def _unpacked_size(content: bytes, name: str) -> int:
    if not content.startswith(b"PK"):
        return len(content)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{name}: not a workbook, or a damaged one ({error})") from None
    check_unpacked_size(archive, name)
    return sum(member.file_size for member in archive.infolist())
