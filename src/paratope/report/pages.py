"""The page of each job: what a person would look at first."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from paratope.detect.findings import Group
from paratope.files.tally import RunningResults
from paratope.report.page import Page
from paratope.report.plots import plot_confusion, plot_roc, plot_scores, plot_sweep, plot_timeline
from paratope.report.tour import plot_tour
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, some_items

Rows = Sequence[Sequence[object]]

MOST_ROWS = 200
_MOST_CURVES, _MOST_FINDINGS, _MOST_CLASS_COLUMNS = 10, 50, 5
_GROUPS = "Anomalies with one cause are one finding, with their count and an example."
_MARKS = "What is foreign is marked, and ! means a score above the threshold."


def detection_page(normal: str | None, new: str, model: Any, tally: RunningResults) -> Page:
    scores, anomalies = tally.scores, tally.anomalies
    facts = {
        "items": len(scores),
        "anomalous": f"{anomalies:,} ({anomalies / max(len(scores), 1):.1%})",
        "threshold": f"{model.threshold_:.2f}",
    }
    if model.false_alarm_rate_:
        facts["false alarms to expect"] = f"up to {100 * model.false_alarm_rate_:.3g}%"
    page = Page(f"What is foreign in {new}", _reference(normal), facts)
    if tally.verdict:
        page.paragraph("The input as a whole", tally.verdict.brief)
    groups = tally.listed(_MOST_FINDINGS)
    page.findings("Findings", groups, f"{_GROUPS} {_MARKS} {tally.caption(len(groups))}")
    for figure in tally.figures:
        page.figure(*figure)
    if len(scores):
        page.figure(
            "Scores", partial(plot_scores, model, scores, None), (8, 3.2), "Higher is more foreign."
        )
        page.figure("Scores in order", partial(plot_timeline, model, scores), (8, 2.6))
    return page


def add_unlearnt(page: Page, columns: Mapping[str, str], suspects: Sequence[str]) -> None:
    """What a model has not learnt: `columns`, each with the reason, and items of normal data."""
    if columns:
        page.table("Columns that were left out", ("column", "why"), columns.items())
    if suspects:
        page.paragraph(
            "Normal items that were not learnt",
            f"The normal data has {counted(len(suspects), 'item')} plainly foreign to the rest: "
            f"{some_items(suspects, MOST_ROWS)}. For the reasons, run paratope detect on that "
            "file alone.",
        )


def _reference(normal: str | None) -> str:
    return f"Normal is {normal}." if normal else "Each item is judged by the others."


def evaluation_page(
    normal: str | None,
    new: str,
    model: Any,
    scores: Array,
    is_anomaly: Array,
    facts: dict[str, str],
    findings: Sequence[Group],
) -> Page:
    page = Page(f"How well anomalies in {new} are found", _reference(normal), facts)
    page.figure("Scores", partial(plot_scores, model, scores, is_anomaly), (8, 3.2))
    curve = partial(plot_roc, scores, is_anomaly, threshold=model.threshold_)
    page.figure("ROC curve", curve, (4.6, 4.4), "The dot is the model's threshold.")
    page.findings("The most foreign items", findings, _MARKS)
    return page


def sweep_page(normal: str, new: str, results: Sequence[tuple[str, int, int, float]]) -> Page:
    rule, n, r, best = max(results, key=lambda result: result[3])
    facts = {"best ROC AUC": f"{best:.4f}", "with": f"--rule {rule} -n {n} -r {r}"}
    page = Page(f"Negative selection on {new}, over n and r", f"Normal is {normal}.", facts)
    note = "The best was chosen with the labels in hand, so expect less from it on new data."
    page.figure("The sweep", partial(plot_sweep, results), (8, 4), note)
    page.table(
        "Every setting", ("rule", "n", "r", "ROC AUC"), ((*x[:3], f"{x[3]:.4f}") for x in results)
    )
    return page


def validation_page(train: str, target: str, result: Any, facts: dict[str, str]) -> Page:
    page = Page(
        f"Predicting {target} in {train}",
        "Each row is predicted by a model that never saw it.",
        facts,
    )
    side = 4.6 if len(result.classes) <= 6 else 7.5
    page.figure(
        "Confusion matrix",
        partial(plot_confusion, result.confusion, result.classes),
        (side + 0.6, side),
    )
    sizes, hits = result.confusion.sum(axis=1), result.confusion.diagonal()
    largest = np.argsort(-sizes, kind="stable")

    def curves(ax: Any) -> None:
        for label in largest[1:] if len(largest) == 2 else largest[:_MOST_CURVES]:
            plot_roc(
                result.probabilities[:, label],
                result.labels == label,
                ax,
                name=result.classes[label],
            )

    page.figure("ROC curves", curves, (5, 4.8), "Each class against the rest.")
    precision = hits / np.maximum(result.confusion.sum(axis=0), 1)
    rows = (
        (str(result.classes[i]), int(sizes[i]), f"{hits[i] / sizes[i]:.1%}", f"{precision[i]:.1%}")
        for i in largest[:MOST_ROWS]
    )
    page.table("Classes", ("class", "rows", "recall", "precision"), rows)
    return page


def prediction_page(train: str, new: str, columns: Sequence[str], predictions: Rows) -> Page:
    """Each prediction has an item, its class, and the probability of that and of each class."""
    sureness = np.array([row[2] for row in predictions])
    classes, counts = np.unique(np.array([str(row[1]) for row in predictions]), return_counts=True)
    facts = {"rows": len(predictions), "classes predicted": len(classes)}
    page = Page(f"The classes of {new}", f"Learnt from {train}.", facts)
    largest = np.argsort(-counts, kind="stable")[:MOST_ROWS]
    rows = ((classes[i], int(counts[i]), f"{counts[i] / len(predictions):.1%}") for i in largest)
    page.table("Classes", ("class", "rows", "share"), rows)

    def histogram(ax: Any) -> None:
        ax.stairs(*np.histogram(sureness, 50, (0, 1)), fill=True)
        ax.set(xlabel="probability of the predicted class", ylabel="rows")

    page.figure("How sure", histogram, (8, 2.8))
    shown = len(columns) if len(columns) <= 3 + _MOST_CLASS_COLUMNS else 3

    def table(heading: str, order: Array) -> None:
        chosen = (predictions[index] for index in order[:50])
        page.table(
            heading, columns[:shown], ([*map(str, row[:2]), *row[2:shown]] for row in chosen)
        )

    if len(columns) == 3 + 2 and predictions:
        chances = np.array([row[3:] for row in predictions])
        rarer = int(chances.sum(axis=0).argmin())
        table(
            f"The rows of highest {columns[3 + rarer]}",
            np.argsort(-chances[:, rarer], kind="stable"),
        )
    table("The least sure rows", np.argsort(sureness, kind="stable"))
    return page


def cluster_page(
    source: str, facts: dict[str, Any], table: tuple[Sequence[str], Rows, str], drawing: Any
) -> Page:
    page = Page(f"Clusters in {source}", "", facts)
    if drawing:
        page.figure("How they hang together", *drawing, is_dense=True)
    page.table("The largest clusters", *table)
    return page


def tour_page(cities: Any, found: Any, stops: Sequence[Sequence[Any]]) -> Page:
    facts = {
        "cities": len(cities),
        "length": f"{found.length:,.10g}",
        "generations": found.generations,
    }
    page = Page(f"A tour of {cities.title}", f"The search ended because {found.message}.", facts)
    note = (
        "It starts at the red dot."
        + " Only distances are known, so the places are estimates." * (cities.map is None)
    )
    page.figure(
        "The tour",
        partial(plot_tour, cities, found.tour),
        (8, 7),
        note,
        is_dense=len(cities) > 2000,
    )
    note = f"The first {MOST_ROWS}." * (len(stops) > MOST_ROWS)
    page.table("Stops", ("stop", "city", "distance to the next"), stops[:MOST_ROWS], note)
    return page
