"""What the options say about how to read files."""

from dataclasses import replace

from paratope.cli.options import ItemReading, RowReading, TableReading, listed
from paratope.files.items import ItemFile, Reading
from paratope.files.tables.layout import TableOptions
from paratope.runtime.errors import InputError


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
    )
    if isinstance(options, ItemReading):
        return replace(reading, kind=options.kind, event=options.event, sequence=options.sequence)
    return reading


def check_columns(options: RowReading, label_column: str | None, *files: ItemFile) -> None:
    """A misspelt name must not leave a column in use."""
    tables = [file.table for file in files if file.is_open_as_table]
    for name in filter(None, (options.id, label_column, *listed(options.ignore))):
        if not tables:
            raise InputError(f"there is no column {name!r}: the data is not read as a table")
        if not any(table.present([name]) for table in tables):
            tables[-1].find(name)
