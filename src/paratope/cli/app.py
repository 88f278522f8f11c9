"""The command `paratope`: its subcommands. Each imports its work only when it runs."""

import inspect
from contextlib import ExitStack
from importlib import import_module
from typing import Annotated

import typer

from paratope.cli import options as records
from paratope.cli.process import as_command
from paratope.cli.progress import showing_progress
from paratope.cli.scheduler import on_cluster

app = typer.Typer(
    help="Learn what is normal from one file, rank the items of another by how unusual they are, "
    "and say why.",
    epilog="Example: paratope detect normal.csv new.csv",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        import paratope

        print(f"paratope {paratope.__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def _add(name: str, record: type[records.Options], example: str) -> None:
    """The command's work is the function `run` of the module of the same name."""

    def command(**values: object) -> None:
        options = record(**values)
        from paratope.cli.guard import guarding_files  # which the help does not need
        from paratope.runtime.background import compiling_afterwards

        with (
            compiling_afterwards(),
            showing_progress(),
            guarding_files(options),
            ExitStack() as stack,
        ):
            run = import_module(f"paratope.cli.{name}").run
            if isinstance(options, records.DistributedJob) and options.scheduler:
                stack.enter_context(on_cluster(options.scheduler))
            run(options)

    parameters = [
        inspect.Parameter(
            field,
            inspect.Parameter.KEYWORD_ONLY,
            default=getattr(record, field, inspect.Parameter.empty),
            annotation=Annotated[parts[:2]],
        )
        for field, parts in record.declared().items()
    ]
    vars(command)["__signature__"] = inspect.Signature(parameters)
    app.command(name, help=record.__doc__, epilog=f"Example: paratope {name} {example}")(command)


_add("detect", records.DetectOptions, "normal.csv new.csv")
_add("check", records.CheckOptions, "normal.csv new.csv")
_add("learn", records.LearnOptions, "normal.csv -o model.npz")
_add("evaluate", records.EvaluateOptions, "normal.csv new.csv --labels is_fraud")
_add("cluster", records.ClusterOptions, "customers.csv --plot clusters.png")
_add("classify", records.ClassifyOptions, "patients.csv --target diagnosis")
_add("tour", records.TourOptions, "cities.csv -o stops.csv --plot tour.png")
_add("watch", records.WatchOptions, "normal.csv live.csv --danger errors --state watch.npz")


def main() -> None:
    with as_command("paratope"):
        app()
