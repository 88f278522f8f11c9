"""The command `paratope`: its subcommands. Each imports its work only when it runs."""

from argparse import Namespace
from typing import Annotated

import typer
from typer import Argument, Option

from paratope.cli.options import (
    Anomalies,
    Balanced,
    Cells,
    ClassifyMethod,
    ClusterMethod,
    Clusters,
    Dates,
    Decimal,
    Distance,
    Encoding,
    Event,
    Fail,
    Folds,
    Format,
    Graph,
    Header,
    Id,
    Ignore,
    Inputs,
    Jobs,
    Keep,
    Kind,
    LabelColumn,
    Labels,
    Level,
    N,
    New,
    Normal,
    NormalLabel,
    Output,
    Plot,
    Preprocess,
    R,
    Rate,
    Reasons,
    Rule,
    Save,
    Seed,
    Separator,
    Sequence,
    Shapespace,
    Sheet,
    Sweep,
    Target,
    Text,
    Threshold,
    Top,
    Train,
    Unlabelled,
)
from paratope.cli.process import as_command

app = typer.Typer(
    help="Learn what is normal from one file, rank the items of another by how foreign they are, "
    "and say why.",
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


# Typer reads the options from these signatures; the work gets them all from the context.
# fmt: off
@app.command(epilog="Example: paratope detect normal.txt new.txt")
def detect(
    context: typer.Context, normal: Normal, new: New, output: Output = None, format: Format = None,
    top: Top = 20, reasons: Reasons = "anomalous", fail_on_anomaly: Fail = False,
    jobs: Jobs = -1, false_alarm_rate: Rate = None, n: N = None, r: R = None, rule: Rule = None,
    seed: Seed = None, kind: Kind = None, encoding: Encoding = None, separator: Separator = None,
    header: Header = None, decimal: Decimal = None, dates: Dates = None, sheet: Sheet = None,
    id: Id = None, event: Event = None, sequence: Sequence = None, ignore: Ignore = None,
    keep: Keep = None, text: Text = None,
    labels: LabelColumn = None,
) -> None:
    """Rank the items of NEW by how foreign they are to NORMAL, and say why."""
    from paratope.cli.detect import run

    run(Namespace(**context.params))


@app.command(epilog="Example: paratope learn normal.txt -o normal.npz")
def learn(
    context: typer.Context,
    normal: Annotated[str, Argument(metavar="NORMAL", help="Normal data.")],
    output: Annotated[str, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    jobs: Jobs = -1, false_alarm_rate: Rate = None, n: N = None, r: R = None, rule: Rule = None,
    seed: Seed = None, kind: Kind = None, encoding: Encoding = None, separator: Separator = None,
    header: Header = None, decimal: Decimal = None, dates: Dates = None, sheet: Sheet = None,
    id: Id = None, event: Event = None, sequence: Sequence = None, ignore: Ignore = None,
    keep: Keep = None, text: Text = None,
    labels: LabelColumn = None, target: Target = None, method: ClassifyMethod = None,
    cells: Cells = None, balanced: Balanced = False,
) -> None:
    """Learn NORMAL and save the model: for detect and evaluate, or with --target for classify."""
    if target:
        from paratope.cli.classify import learn_classifier

        learn_classifier(Namespace(**context.params))
    else:
        from paratope.cli.learn import run

        run(Namespace(**context.params))


@app.command(epilog="Example: paratope evaluate normal.txt new.txt --labels new.labels")
def evaluate(
    context: typer.Context, normal: Normal, new: New,
    labels: Labels = None, anomalies: Anomalies = None, normal_label: NormalLabel = None,
    sweep: Sweep = False, output: Output = None, format: Format = None,
    jobs: Jobs = -1, false_alarm_rate: Rate = None, n: N = None, r: R = None, rule: Rule = None,
    seed: Seed = None, kind: Kind = None, encoding: Encoding = None, separator: Separator = None,
    header: Header = None, decimal: Decimal = None, dates: Dates = None, sheet: Sheet = None,
    id: Id = None, event: Event = None, sequence: Sequence = None, ignore: Ignore = None,
    keep: Keep = None, text: Text = None,
) -> None:
    """Measure how well the scores of NEW agree with what is known about its items."""
    from paratope.cli.evaluate import run

    run(Namespace(**context.params))


@app.command(epilog="Example: paratope cluster glyphs/ --plot glyphs.png")
def cluster(
    context: typer.Context, inputs: Inputs, output: Output = None, format: Format = None,
    plot: Plot = None, graph: Graph = None, save: Save = None, jobs: Jobs = -1,
    method: ClusterMethod = None, clusters: Clusters = None, level: Level = None,
    shapespace: Shapespace = None, distance: Distance = None, threshold: Threshold = None,
    preprocess: Preprocess = None, seed: Seed = None, encoding: Encoding = None,
    separator: Separator = None, header: Header = None, decimal: Decimal = None,
    dates: Dates = None, sheet: Sheet = None, id: Id = None, ignore: Ignore = None,
    keep: Keep = None, text: Text = None, labels: LabelColumn = None,
) -> None:
    """Group images, the items of an array, or the rows of a table."""
    from paratope.cli.cluster import run

    run(Namespace(**context.params))


@app.command(epilog="Example: paratope classify patients.csv --target diagnosis")
def classify(
    context: typer.Context, train: Train, new: Unlabelled = None, target: Target = None,
    output: Output = None, format: Format = None, save: Save = None, jobs: Jobs = -1,
    method: ClassifyMethod = None, cells: Cells = None, balanced: Balanced = False,
    folds: Folds = None, seed: Seed = None, encoding: Encoding = None,
    separator: Separator = None, header: Header = None, decimal: Decimal = None,
    dates: Dates = None, sheet: Sheet = None, id: Id = None, ignore: Ignore = None,
    keep: Keep = None, text: Text = None,
) -> None:
    """Predict the class of each row of NEW; without NEW, cross-validate on TRAIN."""
    from paratope.cli.classify import run

    run(Namespace(**context.params))
# fmt: on


def main() -> None:
    with as_command("paratope"):
        app()
