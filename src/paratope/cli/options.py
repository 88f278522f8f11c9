"""The options of each command, as a frozen record. Typer reads the annotations of its fields."""

import inspect
import time
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Annotated, Any, Literal, dataclass_transform, get_args

from typer import Argument, Option

from paratope.runtime.errors import InputError


class Role(Enum):
    """What a command does with the file that an option names."""

    INPUT = auto()
    RESULT = auto()
    MODEL = auto()
    STATE = auto()


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """A command withdraws an option of a group that it inherits by giving it the type None."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    @classmethod
    def declared(cls) -> dict[str, tuple[object, ...]]:
        """For each option, in the order of the help: its type, its settings, and any role."""
        hints: dict[str, object] = {}
        for group in cls.__mro__:
            hints |= {n: h for n, h in inspect.get_annotations(group).items() if n not in hints}
        return {name: get_args(hint) for name, hint in hints.items() if get_args(hint)}

    def files(self, *roles: Role) -> list[str]:
        stated = [getattr(self, n) for n, parts in self.declared().items() if parts[-1] in roles]
        return [path for one in stated for path in ([one] if isinstance(one, str) else one or ())]

    def refuse(self, names: tuple[str, ...], problem: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not False and value not in (None, []):
                raise InputError(f"{'-' * min(len(name), 2)}{name.replace('_', '-')} {problem}")


def listed(values: list[str] | None) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, ",".join(values or ()).split(","))))


def _option(help: str, *names: str, **settings: Any) -> object:
    return Option(*names, help=help, **settings)


def _argument(metavar: str, help: str) -> object:
    return Argument(metavar=metavar, help=help, show_default=False)


_file = partial(_option, metavar="FILE")
_learning = partial(_option, rich_help_panel="Learning")
_reading = partial(_option, rich_help_panel="Reading files")
_column = partial(_option, rich_help_panel="Columns", metavar="COLUMN")
_watching = partial(_option, rich_help_panel="Watching")
_watch_file = partial(_watching, metavar="FILE")

_Format = Literal["table", "csv", "jsonl"]
_Normal = Annotated[
    str,
    _argument("NORMAL", "Learn what is normal from this file, or load this saved model."),
    Role.INPUT,
]
_LabelColumn = Annotated[
    str | None, _column("This column holds known answers, so do not learn from it.")
]
_Save = Annotated[str | None, _file("Save the model in this file."), Role.MODEL]
_Plot = Annotated[str | None, _file("Draw the result in a .png, .svg or .pdf file."), Role.RESULT]


# The formatter would put the default of a long field in brackets, on a line of its own.
# fmt: off
class Job(Options):
    jobs: Annotated[int, _option("Use this many threads; -1 uses all cores.", "-j", "--jobs")] = -1
    seed: Annotated[int | None, _learning(
        "Use this seed for random choices; the default is 0.", min=0)] = None


class DistributedJob(Job):
    scheduler: Annotated[str | None, _option("Work on the Dask cluster at this address.")] = None


class Results(Options):
    output: Annotated[str, _file(
        "Write the results to this file; - is standard output.", "-o", "--output"), Role.RESULT
    ] = "-"
    report: Annotated[str | None, _file("Also write a report in HTML."), Role.RESULT] = None


class RecordResults(Results):
    format: Annotated[_Format | None, _option(
        "Choose the format of the results; the default is a table on a terminal and CSV "
        "elsewhere.")] = None


class TableReading(Options):
    encoding: Annotated[str | None, _reading(
        "Name the text's encoding, if it is not UTF-8, UTF-16 or Windows-1252.")] = None
    separator: Annotated[str | None, _reading("Split a table's rows at this character.")] = None
    header: Annotated[bool | None, _reading(
        "Say whether the first row names the columns; by default, this is detected.",
        "--header/--no-header")] = None
    skip_rows: Annotated[str | None, _reading(
        "Skip the first N lines of a table's file, or lines A to B, counting from 1.",
        metavar="N|A-B")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _reading(
        "Name the decimal mark, where a number such as 1,234 could be read in two ways.")] = None
    sheet: Annotated[str | None, _reading("Read the sheet of a workbook with this name.")] = None
    id: Annotated[str | None, _column(
        "Name each row by this column. In an event log or a time series, it says which case or "
        "series a row belongs to.", "--id")] = None


class RowReading(TableReading):
    dates: Annotated[Literal["dmy", "mdy"] | None, _reading(
        "Say whether the day or the month comes first in a date such as 01/02/2024.")] = None
    ignore: Annotated[list[str] | None, _option(
        "Leave out this column of a table, or silence the lines of a log that match this regular "
        "expression. Repeat the option for several; columns may also be listed with commas.",
        metavar="COLUMN|PATTERN")] = None
    keep: Annotated[list[str] | None, _column(
        "Use this column even if it looks like a row number, a name or a timestamp.")] = None
    text: Annotated[list[str] | None, _column(
        "Read this column as categories even if it holds digits.")] = None


class ItemReading(RowReading):
    kind: Annotated[
        Literal["table", "series", "log", "sequences", "letters", "tokens", "fasta", "strace",
                "events"] | None,
        _reading("Read the files as table, series, log, sequences, letters, tokens, fasta, strace "
                 "or events, whatever they seem to hold.", "--as", metavar="KIND")] = None
    time: Annotated[str | None, _column(
        "This column holds the times of a time series; by default, it is detected.")] = None
    event: Annotated[str | None, _column(
        "This column holds the activities of an event log. Rows with the same --id form one "
        "case.")] = None
    sequence: Annotated[str | None, _column("This column holds a sequence in each row.")] = None
    session: Annotated[str | None, _reading(
        "Judge the lines of a log that share an id as one item. Give auto, or a regular "
        "expression for the id.", metavar="auto|PATTERN")] = None


class Detection(Job, ItemReading):
    false_alarm_rate: Annotated[float | None, _learning(
        "Allow this share of normal items to be flagged by mistake; the default is 0.01, or "
        "0.002 with --session. A lower rate gives fewer alarms.", metavar="RATE")] = None
    delay: Annotated[int | None, _learning(
        "Look at most this many rows ahead to judge a row of a time series. It must be at least "
        "48. The rows are those of one series. The default is 48 for watch, and otherwise 544.",
        metavar="ROWS")] = None
    n: Annotated[int | None, _learning(
        "Score sequences by the published method of negative selection, in windows of this many "
        "symbols. This is for research, and needs -r.", "-n")] = None
    r: Annotated[int | None, _learning(
        "With -n, a pattern matches a window if this many adjacent symbols agree.", "-r")] = None
    rule: Annotated[Literal["contiguous", "chunk"] | None, _learning(
        "With -n and -r, count patterns of n symbols (contiguous, the default) or of r symbols "
        "(chunk).")] = None


class Classification(DistributedJob, RowReading):
    target: Annotated[str | None, _option(
        "Learn to predict the classes in this column.", metavar="COLUMN")] = None
    method: Annotated[Literal["csaim", "recsa", "airs"] | None, _learning(
        "Choose the classifier. The default, csaim, is a linear rule with local corrections; recsa "
        "is one linear rule; and airs lets stored examples vote.")] = None
    cells: Annotated[int | None, _learning(
        "Give csaim at most this many local corrections; by default, it chooses the number.",
        min=0)] = None
    balanced: Annotated[bool, _learning(
        "Give rare classes as much weight as common ones.", "--balanced")] = False


class DetectOptions(RecordResults, DistributedJob, Detection):
    """Rank the items of NEW by how unusual they are, and say why."""

    normal: _Normal
    inputs: Annotated[list[str] | None, _argument(
        "NEW", "Judge the items of these files or folders; - is standard input. Without "
        "them, each item of NORMAL is judged by the others."), Role.INPUT] = None
    top: Annotated[int | None, _option(
        "List this many findings on a terminal or in a report. A finding is all the anomalies with "
        "one cause. If there are fewer, normal items fill the list.", min=1)] = None
    show: Annotated[list[str] | None, _column(
        "Add this column of the input to the results. Repeat the option, list several with commas, "
        "or give all.")] = None
    reasons: Annotated[Literal["anomalous", "all", "none"], _option(
        "Choose which items get a reason in CSV and JSON Lines.")] = "anomalous"
    fail_on_anomaly: Annotated[bool, _option(
        "Exit with status 1 if an anomaly is found.", "--fail-on-anomaly")] = False
    labels: _LabelColumn = None


class CheckOptions(RecordResults, DistributedJob, Detection):
    """Say whether NEW as a whole differs from NORMAL, and exit with status 1 if it does."""

    normal: _Normal
    inputs: Annotated[list[str], _argument(
        "NEW", "Check these files or folders as one; - is standard input."), Role.INPUT]
    labels: _LabelColumn = None


class LearnOptions(Detection, Classification):
    """Learn from a file, and save the model for later commands."""

    normal: Annotated[str, _argument(
        "NORMAL", "Learn from this normal data, or with --target from this table."), Role.INPUT]
    output: Annotated[str, _file(
        "Save the model in this file; - is standard output.", "-o", "--output"), Role.MODEL]
    labels: _LabelColumn = None


class EvaluateOptions(RecordResults, DistributedJob, Detection):
    """Measure how well the scores of NEW agree with known labels."""

    normal: _Normal
    new: Annotated[str, _argument("NEW", "Judge these items; - is standard input."), Role.INPUT]
    labels: Annotated[str | None, _option(
        "This file, or this column of NEW, has a label for each item. Labels such as 0, normal and "
        "ok mean normal.", metavar="FILE|COLUMN"), Role.INPUT] = None
    anomalies: Annotated[str | None, _file(
        "This file holds known anomalies; the rest of NEW is normal."), Role.INPUT] = None
    normal_label: Annotated[list[str] | None, _option(
        "This label means normal, and the others mean an anomaly.", metavar="LABEL")] = None
    sweep: Annotated[bool, _option(
        "Try many values of -n and -r, and measure each pair. Give either option to fix its value.",
        "--sweep")] = False


class ClusterOptions(RecordResults, DistributedJob, RowReading):
    """Group the rows of a table, the lines of a log, or images."""

    inputs: Annotated[list[str], _argument(
        "INPUT", "Group this table, this log, these images or folders of images, or this .npy "
        "or .npz array. Put a saved model first to use its clusters."), Role.INPUT]
    kind: Annotated[Literal["table", "log"] | None, _reading(
        "Read the file as a table or a log, whatever it seems to hold.", "--as")] = None
    plot: _Plot = None
    graph: Annotated[str | None, _file(
        "Write the hierarchy of groups of images to this file, for Graphviz."), Role.RESULT] = None
    save: _Save = None
    method: Annotated[Literal["raisis", "printed", "ainet"] | None, _learning(
        "Choose the algorithm; the default is ainet for rows and raisis for images. The method "
        "printed is raisis exactly as published.")] = None
    clusters: Annotated[int | None, _learning(
        "Divide the rows into this many clusters; by default, the number is found.",
        "-k", "--clusters", min=1)] = None
    level: Annotated[int | None, _learning(
        "Give the groups of images at this level, where level 1 has the smallest groups. The "
        "default is the level with the clearest groups.", min=1)] = None
    shapespace: Annotated[Literal["strokes", "identity", "convolution", "fourier"] | None,
        _learning("Compare images by strokes (the default), identity (their pixels), convolution "
                  "(blurred pixels) or fourier (their frequencies).",
                  metavar="NAME")] = None
    distance: Annotated[Literal["euclidean", "manhattan", "hamming", "frequency_filter"] | None,
        _learning("Measure the distance between images as euclidean, manhattan, hamming or "
                  "frequency_filter.", metavar="NAME")] = None
    threshold: Annotated[float | None, _learning(
        "Let a group of images reach this far from its centre; by default, the distance comes from "
        "the data.")] = None
    preprocess: Annotated[list[str] | None, _learning(
        "First move each image to its corner (upper_left), thicken it (dilate), or centre and "
        "scale it (moments). Repeat the option for several steps.", metavar="STEP")] = None
    labels: _LabelColumn = None


class ClassifyOptions(RecordResults, Classification):
    """Predict the class of each row of NEW. Without NEW, measure the accuracy on TRAIN."""

    train: Annotated[str, _argument(
        "TRAIN", "Learn from this table, or load this saved model."), Role.INPUT]
    new: Annotated[str | None, _argument(
        "NEW", "Predict the class of each row of this table."), Role.INPUT] = None
    save: _Save = None
    folds: Annotated[int | None, _learning(
        "Cross-validate with this many folds; the default is 5.", min=2)] = None


class TourOptions(Results, Job, TableReading):
    """Find a short round trip through the cities of a file."""

    file: Annotated[str, _argument(
        "FILE", "Read the cities from this table of coordinates or TSPLIB file."), Role.INPUT]
    format: Annotated[Literal["tsplib", _Format] | None, _option(
        "Choose the format; the default is a list on a terminal and TSPLIB elsewhere.")] = None
    plot: _Plot = None
    time_limit: Annotated[float | None, _option(
        "Stop after this long, or at Ctrl-C, with the best tour so far. By default, the search "
        "goes on while it improves, for up to 10 s.", "-t", "--time-limit", metavar="SECONDS")
    ] = None
    generations: Annotated[int | None, _option(
        "Stop after this many rounds of search, which makes the result repeatable.", min=1)] = None
    moves: Annotated[Literal["both", "hypermutation", "editing"], _option(
        "Change a tour by moving stretches of it (hypermutation), by reversing them (editing), or "
        "both.")] = "both"
    metric: Annotated[
        Literal["euclidean", "great-circle", "EUC_2D", "CEIL_2D", "ATT", "GEO"] | None,
        _option("Measure a table's distances as euclidean, great-circle, EUC_2D, CEIL_2D, ATT or "
                "GEO, not as its column names suggest.", metavar="NAME", case_sensitive=False)
    ] = None
    columns: Annotated[list[str] | None, _column(
        "These columns, listed with commas, hold the coordinates.")] = None
    #: The time limit includes the loading of libraries.
    started: float = field(default_factory=time.perf_counter)


class WatchOptions(Detection):
    """Follow live data, and raise alarms at unusual items."""

    normal: _Normal
    new: Annotated[str, _argument(
        "STREAM", "Follow this file as it grows; the default is standard input."), Role.INPUT
    ] = "-"
    output: Annotated[str, _file(
        "Append the alarms to this file; - is standard output.", "-o", "--output"), Role.RESULT
    ] = "-"
    format: Annotated[_Format | None, _option(
        "Choose the format; the default is a table on a terminal and JSON Lines elsewhere.")
    ] = None
    danger: Annotated[str | None, _watching(
        "This column shows harm, from 0 for none to 1. Unusual items that keep coming without harm "
        "are then learnt as normal.", metavar="COLUMN")] = None
    state: Annotated[str | None, _watch_file(
        "Save the progress in this file, and resume from it if it exists."), Role.STATE] = None
    checkpoint: Annotated[float | None, _watching(
        "Write the --state file this often; the default is 5.", min=0, metavar="SECONDS")] = None
    follow: Annotated[bool, _watching("Say whether to wait for more at the end of a file.")] = True
    window: Annotated[int | None, _watching(
        "Danger counts for this many items before and after it; the default is 50.")] = None
    danger_level: Annotated[float | None, _watching(
        "A signal of this strength or more means danger; the default is 0.5.")] = None
    max_memory: Annotated[int | None, _watching(
        "Remember at most this many kinds of past attack; the default is 256.")] = None
    confirm: Annotated[str | None, _watch_file(
        "The items in this file were real attacks, so alarm at any like them."), Role.INPUT] = None
    dismiss: Annotated[str | None, _watch_file(
        "The items in this file were false alarms, so silence any like them."), Role.INPUT] = None
    import_memory: Annotated[list[str] | None, _watch_file(
        "Copy the remembered attacks from the --state file of another watch."), Role.INPUT] = None
    labels: _LabelColumn = None
    event: None = None
    n: None = None
    r: None = None
    rule: None = None
# fmt: on
