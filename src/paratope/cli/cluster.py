"""`paratope cluster`: a cluster for each image, array item or row, and on request a picture."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import numpy as np

from paratope.cli.options import ClusterOptions, listed
from paratope.cli.output import destination, format_of, write_records
from paratope.cli.plots import check_plot, write_plot
from paratope.cli.reading import reading_of
from paratope.cluster.ainet import AiNetModel
from paratope.cluster.ra import RaIsisModel
from paratope.cluster.traits import Trait, traits_of
from paratope.data.encoding import HasSchema, Schema
from paratope.data.frames import Frame, is_frame
from paratope.detect.findings import Figure
from paratope.files import images
from paratope.files.atomic import atomic_write
from paratope.files.items import ItemFile
from paratope.files.kinds import KINDS
from paratope.files.kinds.tables import all_rows, row_batches
from paratope.files.models import is_model, read_model, save
from paratope.report.hierarchy import HIERARCHY_NOTE, plot_hierarchy, ra_graph
from paratope.report.network import NETWORK_NOTE, plot_network
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, printable, remarks

Clusterer = RaIsisModel | AiNetModel

_FOR_HIERARCHIES = ("shapespace", "distance", "threshold", "preprocess")
_SHOWN_CLUSTERS, _SHOWN_ITEMS = 40, 6
_RANGES = "Each cluster is set against the other rows. A range holds the middle 80%."


class _Overview(NamedTuple):
    """The largest clusters, as a table whose cells are text or lists of lines."""

    columns: list[str]
    rows: list[list[str | list[str]]]
    note: str


def run(options: ClusterOptions) -> None:
    check_plot(options.plot)
    format, paths = format_of(options), list(options.inputs)
    first = ItemFile(paths[0], replace(reading_of(options, options.labels), form=options.kind))
    if len(paths) == 1 and KINDS["log"].recognises(first):
        from paratope.cli import templates

        templates.run(options, first)
        return
    if is_saved := len(paths) > 1 and first.source.path.is_file() and is_model(first.source):
        model = _saved(first)
        labels, names, items = _predicted(model, paths[1:], options)
    else:
        items, names = _items(paths, first, None)
        model = _model(items, options).fit(items)
        if options.level and isinstance(model, RaIsisModel):
            model.labels_at(options.level)
            model.level_ = options.level
        labels = model.labels_
    if isinstance(model, RaIsisModel):
        sizes = ", ".join(f"{len(level.antibodies_):,}" for level in model.levels_)
        remarks.info(
            "the levels have %s clusters; this is level %d (--level)",
            sizes,
            options.level or model.level_,
        )
    overview = cache(partial(_overview, model, items, labels, names))
    with destination(options) as file:
        if format == "table":
            _show(file, labels, overview())
        else:
            rows = zip(names or range(1, len(labels) + 1), labels.tolist(), strict=True)
            write_records(file, format, ("item", "cluster"), rows)
    _write_extras(model, items, labels, names, overview, options, is_new=not is_saved)


def _items(
    paths: list[str], file: ItemFile, model: Clusterer | None
) -> tuple[Any, list[str] | None]:
    """`file` is the first of the paths."""
    if len(paths) > 1 or Path(paths[0]).is_dir() or images.is_image(paths[0]):
        size = model.levels_[0].patterns_.shape[1:] if isinstance(model, RaIsisModel) else None
        if model is not None and len(size or ()) != 2:
            raise InputError("the model was not made from images")
        bitmaps, names = images.read_images(paths, size=size)
        remarks.info(
            "read %s as bitmaps of %dx%d", counted(len(names), "image"), *bitmaps.shape[1:]
        )
        return bitmaps, names
    if is_model(file.source):
        raise InputError(f"{file.name}: is a model; name the items to cluster after it")
    if file.source.suffix in (".npy", ".npz"):
        return images.read_array(file.source), None
    if model is not None:
        return _rows_for(model, file)
    batch = all_rows(file)
    file.require(file.reading.extras)
    size = f"{counted(len(batch), 'row')} of {counted(batch.items.width, 'column')}"
    remarks.info("%s: read %s", file.name, size)
    features = [name for name in batch.items.columns if name not in file.extras]
    return batch.items[:, [batch.items.get_column_index(name) for name in features]], batch.names


def _rows_for(model: Clusterer, file: ItemFile) -> tuple[Any, list[str] | None]:
    import polars as pl

    if not hasattr(model, "schema_"):  # a hierarchy has one only if it learnt a frame
        raise InputError("the model was not made from a table")
    if not (batches := list(row_batches(cast(HasSchema, model), file))):
        raise InputError(f"{file.name}: has no items")
    names = [name for batch in batches for name in batch.names or ()]
    return pl.concat([batch.items for batch in batches], how="vertical_relaxed"), names or None


def _model(items: Any, options: ClusterOptions) -> Clusterer:
    method = options.method or ("raisis" if len(items.shape) == 3 else "ainet")
    common: dict[str, Any] = {"random_state": options.seed or 0, "n_jobs": options.jobs}
    if method == "ainet":
        options.refuse((*_FOR_HIERARCHIES, "level", "graph"), "needs --method raisis")
        if len(items.shape) == 3:
            raise InputError("ainet clusters rows, not images; use --method raisis")
        return AiNetModel(options.clusters, keep=listed(options.keep), **common)
    options.refuse(("clusters", "keep"), "needs --method ainet; a hierarchy has --level")
    stated = {name: getattr(options, name) for name in _FOR_HIERARCHIES} | {
        "preprocess": listed(options.preprocess)
    }
    given: dict[str, Any] = {name: value for name, value in stated.items() if value is not None}
    return RaIsisModel(method="printed" if method == "printed" else "seeded", **given, **common)


def _saved(file: ItemFile) -> Clusterer:
    model = read_model(file.source)
    if not isinstance(model, Clusterer):
        raise InputError(f"{file.name}: is not a RaIsis or AiNet model")
    return model


def _predicted(
    model: Clusterer, paths: list[str], options: ClusterOptions
) -> tuple[Array, list[str] | None, Any]:
    learning = (*_FOR_HIERARCHIES, "method", "clusters", "keep", "seed", "save", "graph")
    options.refuse(
        (*learning, "plot" if isinstance(model, RaIsisModel) else "level"),
        "does not go with a saved model",
    )
    items, names = _items(paths, ItemFile(paths[0], reading_of(options, options.labels)), model)
    if isinstance(model, RaIsisModel):
        return model.predict(items, options.level), names, items
    return model.predict(items), names, items


def _write_extras(
    model: Clusterer,
    items: Any,
    labels: Array,
    names: list[str] | None,
    overview: Callable[[], _Overview],
    options: ClusterOptions,
    *,
    is_new: bool,
) -> None:
    if options.save:
        save(model, options.save)
    if options.graph and isinstance(model, RaIsisModel):
        with atomic_write(options.graph) as file:
            file.write(ra_graph(model, names).encode())
    drawing, heading = None, "A map of the clusters"
    if isinstance(model, AiNetModel):
        drawing = Figure(heading, partial(plot_network, model, items), (8, 7), NETWORK_NOTE)
    elif is_new:
        drawing = Figure(heading, partial(plot_hierarchy, model, items), (12, 12), HIERARCHY_NOTE)
    if options.plot and drawing:
        write_plot(options.plot, drawing.draw, drawing.size)
    if options.report:
        from paratope.report.pages import cluster_page

        facts = {"items": len(labels), "clusters": len(np.unique(labels[labels >= 0]))}
        source = (
            Path(options.inputs[-1]).name
            if len(options.inputs) < 3
            else counted(len(options.inputs), "file")
        )
        cluster_page(source, facts, overview(), drawing).write(options.report)


def _overview(model: Clusterer, items: Any, labels: Array, names: list[str] | None) -> _Overview:
    clusters, sizes = np.unique(labels, return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:_SHOWN_CLUSTERS]
    traits = _traits(model, items, labels, clusters[largest].tolist())
    rows: list[list[str | list[str]]] = []
    for cluster, size in zip(clusters[largest].tolist(), sizes[largest].tolist(), strict=True):
        members = np.flatnonzero(labels == cluster)[:_SHOWN_ITEMS]
        shown = [printable(names[i]) if names else str(i + 1) for i in members]
        rows.append([str(cluster) if cluster >= 0 else "none", f"{size:,}"])
        if traits:
            lines = [printable(f"{claim} ({figures})") for claim, figures in traits[cluster]]
            rows[-1].append(lines or ["no single column"])
        rows[-1].append(", ".join(shown) + ", ..." * (size > len(shown)))
    if traits:
        return _Overview(["cluster", "size", "what sets it apart", "items"], rows, _RANGES)
    return _Overview(["cluster", "size", "items"], rows, "")


def _traits(
    model: Clusterer, items: Any, labels: Array, clusters: list[int]
) -> dict[int, list[Trait]]:
    """Images have no columns, and a cluster that stands alone has nothing to differ from."""
    if len(clusters) < 2 or not (isinstance(model, AiNetModel) or is_frame(items)):
        return {}
    frame = Frame(items)
    schema = model.schema_ if isinstance(model, AiNetModel) else Schema.learn(frame)[0]
    return traits_of(schema, schema.encode(frame), labels, clusters)


def _show(file: BinaryIO, labels: Array, overview: _Overview) -> None:
    from paratope.cli.terminal import console_on, plain_table

    rows = [[c if isinstance(c, str) else "\n".join(c) for c in row] for row in overview.rows]
    # Beside what sets a cluster apart, there is no room for its items.
    table = plain_table(overview.columns[:3], (row[:3] for row in rows), left=3)
    clusters = np.unique(labels)
    with console_on(file) as console:
        console.print(table)
        more = f" Showing the {len(rows)} largest; -o lists all." * (len(rows) < len(clusters))
        found = counted(int((clusters >= 0).sum()), "cluster")
        console.print(f"\n{counted(len(labels), 'item')} in {found}.{more}")
        if overview.note:
            console.print(overview.note)
