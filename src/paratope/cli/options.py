"""The arguments and options of `paratope`, as the annotations that Typer reads."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

_Kind = Literal["table", "sequences", "letters", "tokens", "fasta", "strace", "events"]
_Format = Literal["table", "csv", "jsonl"]
_Rule = Literal["contiguous", "chunk"]
_Decimal = Literal["point", "comma"]
_Dates = Literal["dmy", "mdy"]


def _learning(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Learning", show_default=False, **settings)


def _reading(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Reading files", show_default=False, **settings)


def _columns(*names: str, **settings: Any) -> Any:
    return Option(
        *names, metavar="COLUMN", rich_help_panel="Columns", show_default=False, **settings
    )


Normal = Annotated[str, Argument(metavar="NORMAL", help="Normal data, or a saved model.")]
New = Annotated[str, Argument(metavar="NEW", help="The items to judge; - for standard input.")]
ManyNew = Annotated[
    list[str],
    Argument(metavar="NEW...", help="Files of items to judge, or a folder; - for standard input."),
]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page with pictures.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
Output = Annotated[str | None, Option("-o", "--output", metavar="FILE", help="Write results here.")]
Format = Annotated[
    _Format | None, Option(help="By default, a table on a terminal and CSV elsewhere.")
]
Top = Annotated[int, Option(min=1, help="How many items a terminal or a report shows.")]
Reasons = Annotated[
    Literal["anomalous", "all", "none"], Option(help="Which items get a reason in CSV and JSON.")
]
Fail = Annotated[bool, Option("--fail-on-anomaly", help="Exit with status 1 if any is found.")]
Labels = Annotated[str | None, Option(metavar="FILE|COLUMN", help="A label for each item of NEW.")]
Anomalies = Annotated[
    str | None, Option(metavar="FILE", help="Known anomalies; the rest of NEW is normal.")
]
NormalLabel = Annotated[list[str] | None, Option(metavar="WORD", help="A label that means normal.")]
Sweep = Annotated[bool, Option("--sweep", help="The paper's AUC over n and r; -n or -r fixes one.")]
Jobs = Annotated[int, Option("-j", "--jobs", help="Threads to work with; -1 for all cores.")]
Rate = Annotated[
    float | None, _learning(help="The share of normal items that may be flagged; 0.01 by default.")
]
N = Annotated[
    int | None, _learning("-n", help="With -r: the paper's scores, on windows this long.")
]
R = Annotated[int | None, _learning("-r", help="With -n: adjacent symbols that make a match.")]
Rule = Annotated[_Rule | None, _learning(help="With -n and -r; contiguous by default.")]
Seed = Annotated[int | None, _learning(min=0, help="For all random choices; 0 by default.")]
Kind = Annotated[
    _Kind | None, _reading("--as", help="What the files hold, if not what they seem to.")
]
Encoding = Annotated[str | None, _reading(help="If not UTF-8, UTF-16 or Windows-1252.")]
Separator = Annotated[str | None, _reading(help="Between the cells of a table.")]
Header = Annotated[bool | None, _reading("--header/--no-header", help="Whether row 1 has names.")]
Decimal = Annotated[_Decimal | None, _reading(help="Settles a number such as 1,234.")]
Dates = Annotated[_Dates | None, _reading(help="Settles a date such as 01/02/2024.")]
Sheet = Annotated[str | None, _reading(help="Of a workbook.")]
Id = Annotated[str | None, _columns("--id", help="Names the items, or the trace of each event.")]
Event = Annotated[str | None, _columns(help="Read the table as events, grouped by --id.")]
Sequence = Annotated[str | None, _columns(help="Holds a whole sequence in each row.")]
Ignore = Annotated[list[str] | None, _columns(help="Do not use it. Repeat, or list with commas.")]
Keep = Annotated[list[str] | None, _columns(help="Use it even if it looks like a row number.")]
Text = Annotated[list[str] | None, _columns(help="Read it as categories even if it has digits.")]
LabelColumn = Annotated[str | None, _columns("--labels", help="Holds labels, so it is no feature.")]

Inputs = Annotated[
    list[str],
    Argument(
        metavar="INPUT...",
        help="Images or folders of them, a .npy or .npz file, or a table; a saved model may lead.",
    ),
]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")]
Graph = Annotated[str | None, Option(metavar="FILE", help="Write the hierarchy as Graphviz DOT.")]
Save = Annotated[str | None, Option(metavar="MODEL", help="Save the model.")]
ClusterMethod = Annotated[
    Literal["raisis", "printed", "ainet"] | None,
    _learning(help="By default, raisis for images and ainet for rows."),
]
Clusters = Annotated[int | None, _learning("-k", "--clusters", min=1, help="ainet: how many.")]
Level = Annotated[int | None, _learning(min=1, help="Of the hierarchy; by default, the clearest.")]
Shapespace = Annotated[
    Literal["strokes", "identity", "convolution", "fourier"] | None, _learning(help="For images.")
]
Distance = Annotated[
    Literal["euclidean", "manhattan", "hamming", "frequency_filter"] | None, _learning()
]
Threshold = Annotated[float | None, _learning(help="How far an antibody matches.")]
Preprocess = Annotated[list[str] | None, _learning(help="upper_left, dilate or moments; in order.")]

Train = Annotated[str, Argument(metavar="TRAIN", help="A table with classes, or a saved model.")]
Unlabelled = Annotated[str | None, Argument(metavar="[NEW]", help="The rows to classify.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The column of classes.")]
ClassifyMethod = Annotated[
    Literal["csaim", "recsa", "airs"] | None, _learning(help="csaim by default.")
]
Cells = Annotated[int | None, _learning(min=0, help="csaim: memory cells; chosen by default.")]
Balanced = Annotated[bool, _learning("--balanced", help="Give rare classes as much say as others.")]
Folds = Annotated[int | None, _learning(min=2, help="For cross-validation; 5 by default.")]

CityFile = Annotated[
    str, Argument(metavar="FILE", help="A TSPLIB problem, or a table of coordinates.")
]
TourFormat = Annotated[
    Literal["tsplib", "table", "csv", "jsonl"] | None,
    Option(help="By default, a list on a terminal and a TSPLIB tour elsewhere."),
]
TimeLimit = Annotated[
    float | None,
    Option(
        "-t", "--time-limit", metavar="SECONDS", help="By default: while it improves, up to 10."
    ),
]
Generations = Annotated[int | None, Option(min=1, help="Stop after so many, which is repeatable.")]
Moves = Annotated[Literal["both", "hypermutation", "editing"], Option(help="Which moves to use.")]
Metric = Annotated[
    Literal["euclidean", "great-circle", "EUC_2D", "CEIL_2D", "ATT", "GEO"] | None,
    Option(case_sensitive=False, help="For a table; by default, as its column names suggest."),
]
Coordinates = Annotated[list[str] | None, _columns(help="The coordinates, listed with commas.")]


def _watching(*names: str, **settings: Any) -> Any:
    return Option(*names, rich_help_panel="Watching", **settings)


Stream = Annotated[
    str,
    Argument(
        metavar="[STREAM]", help="A growing file; by default, standard input.", show_default=False
    ),
]
AlarmLog = Annotated[
    str | None, Option("-o", "--output", metavar="FILE", help="Append alarms here.")
]
AlarmFormat = Annotated[
    _Format | None, Option(help="By default, a table on a terminal and JSON Lines elsewhere.")
]
Danger = Annotated[
    str | None, _watching(metavar="COLUMN", help="Has the signal: 0 is safe, and 1 is danger.")
]
StateFile = Annotated[str | None, _watching(metavar="FILE", help="Resume from it, and save to it.")]
Checkpoint = Annotated[float, _watching(min=0, metavar="SECONDS", help="Between saves of --state.")]
Follow = Annotated[bool, _watching(help="Whether to wait at the end of a file for more.")]
Window = Annotated[
    int | None, _watching(help="Items for which danger counts, each way; 50 by default.")
]
DangerLevel = Annotated[float | None, _watching(help="Danger starts here; 0.5 by default.")]
MaxMemory = Annotated[int | None, _watching(help="Memory cells to keep; 256 by default.")]
Confirm = Annotated[str | None, _watching(metavar="FILE", help="Items that were real alarms.")]
Dismiss = Annotated[str | None, _watching(metavar="FILE", help="Items that were false alarms.")]
ImportMemory = Annotated[
    list[str] | None, _watching(metavar="STATE", help="Copy another monitor's memory cells.")
]
