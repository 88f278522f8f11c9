"""`paratope evaluate --sweep`: the ROC AUC of the classic scores for each n and r."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import BinaryIO

from paratope.cli.options import EvaluateOptions
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.truth import Truth, new_file
from paratope.detect.sweep import sweep
from paratope.files.items import ItemFile
from paratope.files.kinds import kind_in
from paratope.files.kinds.sequences import SequenceKind, all_sequences, sequence_batches
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.parallel import check_jobs

_SWEPT_LENGTHS = (4, 6, 8, 10)


def run_sweep(normal: ItemFile, options: EvaluateOptions) -> None:
    if normal.is_model or not isinstance(kind := kind_in(normal), SequenceKind):
        raise InputError(f"--sweep needs normal sequences, which {normal.name} does not hold")
    check_jobs(options.jobs)
    whole, recipe = all_sequences(normal)
    own, new = whole.items, new_file(normal, options)
    read = partial(
        sequence_batches, symbols=own.symbols(), letters=own.tokens is None, recipe=recipe
    )
    truth = Truth(options, normal.reading, kind)
    batches = list(map(truth.noting, read(new)))
    is_anomaly, added = truth.settled(read)
    settings = _settings(own.lengths, options.n, options.r)
    rows = sweep(
        own,
        [batch.items for batch in (*batches, *added)],
        is_anomaly,
        settings,
        options.rule,
        options.jobs,
    )
    results = list(rows)
    with destination(options) as file:
        if format_of(options) == "table":
            _show_sweep(file, results)
        else:
            write_records(file, format_of(options), ("rule", "n", "r", "roc_auc"), results)
    if options.report:
        from paratope.report.pages import sweep_page

        sweep_page(Path(normal.name).name, Path(new.name).name, results).write(options.report)


def _settings(lengths: Array, n: int | None, r: int | None) -> list[tuple[int, int]]:
    if n is not None:
        widths = [n]
    elif lengths.min() == lengths.max() <= 2 * _SWEPT_LENGTHS[-1]:
        widths = [int(lengths[0])]
    else:
        widths = sorted({max(min(width, int(lengths.max())), r or 1) for width in _SWEPT_LENGTHS})
    return [(n, k) for n in widths for k in ([r] if r is not None else range(1, max(n, 1) + 1))]


def _show_sweep(file: BinaryIO, results: list[tuple[str, int, int, float]]) -> None:
    from rich.text import Text

    from paratope.cli.terminal import console_on, plain_table

    best = max(results, key=lambda result: result[3])
    cells: dict[tuple[str, int], dict[int, Text]] = defaultdict(dict)
    for rule, n, r, auc in results:
        cells[rule, n][r] = Text(f"{auc:.3f}", "bold green" * (auc == best[3]))
    heads = sorted(cells, key=lambda head: (head[0] == "chunk", head[1]))
    table = plain_table(
        ["r", *(f"{rule[:6]}{'.' * (len(rule) > 6)}\nn={n}" for rule, n in heads)],
        (
            [str(r), *(cells[head].get(r, "") for head in heads)]
            for r in sorted({x[2] for x in results})
        ),
    )
    with console_on(file) as console:
        console.print(table)
        console.print("\nBest ROC AUC: {3:.4f}, with --rule {0} -n {1} -r {2}".format(*best))
