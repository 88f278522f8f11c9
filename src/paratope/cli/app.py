"""The command `paratope`: its subcommands. Each imports its work only when it runs."""

import time
from argparse import Namespace
from contextlib import ExitStack
from importlib import import_module
from typing import Annotated

import typer
from typer import Argument, Option

from paratope.cli import options as o
from paratope.cli.process import as_command
from paratope.cli.progress import showing_progress
from paratope.cli.scheduler import on_cluster

app = typer.Typer(
    help="Learn what is normal from one file, rank the items of another by how foreign they are, "
    "and say why.",
    epilog="Example: paratope detect normal.txt new.txt",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        import paratope

        print(f"paratope {paratope.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _run(context: typer.Context, module: str, function: str = "run") -> None:
    arguments = Namespace(**context.params, started=time.perf_counter())
    with ExitStack() as stack:
        stack.enter_context(showing_progress())
        work = getattr(import_module(f"paratope.cli.{module}"), function)
        if address := context.params.get("scheduler"):
            stack.enter_context(on_cluster(address))
        work(arguments)


# Typer reads the options from these signatures; the work gets them all from the context.
# fmt: off
@app.command(epilog="Example: paratope detect normal.txt new.txt")
def detect(
    context: typer.Context, normal: o.Normal, inputs: o.ManyNew, output: o.Output = None,
    report: o.Report = None, format: o.Format = None, top: o.Top = 20,
    reasons: o.Reasons = "anomalous", fail_on_anomaly: o.Fail = False, jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None, false_alarm_rate: o.Rate = None, n: o.N = None, r: o.R = None,
    rule: o.Rule = None, seed: o.Seed = None, kind: o.Kind = None, encoding: o.Encoding = None,
    separator: o.Separator = None, header: o.Header = None, decimal: o.Decimal = None,
    dates: o.Dates = None, sheet: o.Sheet = None, id: o.Id = None, event: o.Event = None,
    sequence: o.Sequence = None, ignore: o.Ignore = None, keep: o.Keep = None, text: o.Text = None,
    labels: o.LabelColumn = None,
) -> None:
    """Rank the items of NEW by how foreign they are to NORMAL, and say why."""
    _run(context, "detect")


@app.command(epilog="Example: paratope learn normal.txt -o normal.npz")
def learn(
    context: typer.Context,
    normal: Annotated[str, Argument(metavar="NORMAL", help="Normal data.")],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    jobs: o.Jobs = -1, scheduler: o.Scheduler = None, false_alarm_rate: o.Rate = None,
    n: o.N = None, r: o.R = None, rule: o.Rule = None, seed: o.Seed = None, kind: o.Kind = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None,
    decimal: o.Decimal = None, dates: o.Dates = None, sheet: o.Sheet = None, id: o.Id = None,
    event: o.Event = None, sequence: o.Sequence = None, ignore: o.Ignore = None,
    keep: o.Keep = None, text: o.Text = None, labels: o.LabelColumn = None, target: o.Target = None,
    method: o.ClassifyMethod = None, cells: o.Cells = None, balanced: o.Balanced = False,
) -> None:
    """Learn NORMAL and save the model: for detect and evaluate, or with --target for classify."""
    if target:
        _run(context, "classify", "learn_classifier")
    else:
        _run(context, "learn")


@app.command(epilog="Example: paratope evaluate normal.txt new.txt --labels new.labels")
def evaluate(
    context: typer.Context, normal: o.Normal, new: o.New, labels: o.Labels = None,
    anomalies: o.Anomalies = None, normal_label: o.NormalLabel = None, sweep: o.Sweep = False,
    output: o.Output = None, report: o.Report = None, format: o.Format = None, jobs: o.Jobs = -1,
    scheduler: o.Scheduler = None, false_alarm_rate: o.Rate = None, n: o.N = None, r: o.R = None,
    rule: o.Rule = None, seed: o.Seed = None, kind: o.Kind = None, encoding: o.Encoding = None,
    separator: o.Separator = None, header: o.Header = None, decimal: o.Decimal = None,
    dates: o.Dates = None, sheet: o.Sheet = None, id: o.Id = None, event: o.Event = None,
    sequence: o.Sequence = None, ignore: o.Ignore = None, keep: o.Keep = None, text: o.Text = None,
) -> None:
    """Measure how well the scores of NEW agree with what is known about its items."""
    _run(context, "evaluate")


@app.command(epilog="Example: paratope cluster glyphs/ --plot glyphs.png")
def cluster(
    context: typer.Context, inputs: o.Inputs, output: o.Output = None, report: o.Report = None,
    format: o.Format = None, plot: o.Plot = None, graph: o.Graph = None, save: o.Save = None,
    jobs: o.Jobs = -1, scheduler: o.Scheduler = None, method: o.ClusterMethod = None,
    clusters: o.Clusters = None, level: o.Level = None, shapespace: o.Shapespace = None,
    distance: o.Distance = None, threshold: o.Threshold = None, preprocess: o.Preprocess = None,
    seed: o.Seed = None, encoding: o.Encoding = None, separator: o.Separator = None,
    header: o.Header = None, decimal: o.Decimal = None, dates: o.Dates = None,
    sheet: o.Sheet = None, id: o.Id = None, ignore: o.Ignore = None, keep: o.Keep = None,
    text: o.Text = None, labels: o.LabelColumn = None,
) -> None:
    """Group images, the items of an array, or the rows of a table."""
    _run(context, "cluster")


@app.command(epilog="Example: paratope classify patients.csv --target diagnosis")
def classify(
    context: typer.Context, train: o.Train, new: o.Unlabelled = None, target: o.Target = None,
    output: o.Output = None, report: o.Report = None, format: o.Format = None, save: o.Save = None,
    jobs: o.Jobs = -1, scheduler: o.Scheduler = None, method: o.ClassifyMethod = None,
    cells: o.Cells = None, balanced: o.Balanced = False, folds: o.Folds = None, seed: o.Seed = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None,
    decimal: o.Decimal = None, dates: o.Dates = None, sheet: o.Sheet = None, id: o.Id = None,
    ignore: o.Ignore = None, keep: o.Keep = None, text: o.Text = None,
) -> None:
    """Predict the class of each row of NEW; without NEW, cross-validate on TRAIN."""
    _run(context, "classify")


@app.command(epilog="Example: paratope tour berlin52.tsp -o berlin52.tour --plot berlin52.png")
def tour(
    context: typer.Context, file: o.CityFile, output: o.Output = None, report: o.Report = None,
    format: o.TourFormat = None, plot: o.Plot = None, time_limit: o.TimeLimit = None,
    generations: o.Generations = None, moves: o.Moves = "both", metric: o.Metric = None,
    jobs: o.Jobs = -1, seed: o.Seed = None, encoding: o.Encoding = None,
    separator: o.Separator = None, header: o.Header = None, decimal: o.Decimal = None,
    sheet: o.Sheet = None, id: o.Id = None, columns: o.Coordinates = None,
) -> None:
    """Find a short round trip through all cities. Ctrl-C gives the best so far."""
    _run(context, "tour")


@app.command(epilog="Example: paratope watch normal.csv live.csv --danger errors --state watch.npz")
def watch(
    context: typer.Context, normal: o.Normal, new: o.Stream = "-", output: o.AlarmLog = None,
    format: o.AlarmFormat = None, danger: o.Danger = None, state: o.StateFile = None,
    checkpoint: o.Checkpoint = 5, follow: o.Follow = True, window: o.Window = None,
    danger_level: o.DangerLevel = None, max_memory: o.MaxMemory = None, confirm: o.Confirm = None,
    dismiss: o.Dismiss = None, import_memory: o.ImportMemory = None, jobs: o.Jobs = -1,
    false_alarm_rate: o.Rate = None, seed: o.Seed = None, kind: o.Kind = None,
    encoding: o.Encoding = None, separator: o.Separator = None, header: o.Header = None,
    decimal: o.Decimal = None, dates: o.Dates = None, sheet: o.Sheet = None, id: o.Id = None,
    sequence: o.Sequence = None, ignore: o.Ignore = None, keep: o.Keep = None, text: o.Text = None,
    labels: o.LabelColumn = None,
) -> None:
    """Watch a stream: alarm at what is foreign and dangerous, learn drift, and remember attacks."""
    _run(context, "watch")
# fmt: on


def main() -> None:
    with as_command("paratope"):
        app()
