"""What the options say about how to read files."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from paratope.cli.options import ItemReading, RowReading, TableReading, listed
from paratope.files.items import ItemFile, Reading
from paratope.files.tables.options import TableOptions


def table_options(options: TableReading) -> TableOptions:
    return TableOptions(
        options.separator,
        options.header,
        options.decimal,
        sheet=options.sheet,
        skip_rows=options.skip_rows,
    )


def reading_of(options: RowReading, label_column: str | None) -> Reading:
    reading = Reading(
        encoding=options.encoding,
        table=replace(table_options(options), dates=options.dates, text=listed(options.text)),
        id=options.id,
        labels=label_column,
        ignore=listed(options.ignore),
        patterns=tuple(options.ignore or ()),
    )
    if isinstance(options, ItemReading):
        return replace(
            reading,
            form=options.kind,
            time=options.time,
            event=options.event,
            sequence=options.sequence,
            session=options.session,
        )
    return reading


def after(normal: ItemFile) -> Reading:
    """For the next file, which must have the stated columns that normal data lacks."""
    return replace(normal.reading, required=normal.lacking(normal.reading.extras))


def showing(reading: Reading, columns: tuple[str, ...]) -> Reading:
    named = [name for name in columns if name != "all"]
    return replace(reading, shown=columns, required=[*reading.required, *named])


def is_one_file(normal: str, new: list[str]) -> bool:
    """The same file given twice is one file, whose items must not be judged by themselves."""
    with suppress(OSError, ValueError):
        return not new or (
            "-" not in (normal, *new) and len(new) == 1 and Path(normal).samefile(new[0])
        )
    return False
