"""The page of each job: what a person would look at first."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from paratope.detect.check.verdict import Verdict
from paratope.detect.findings import Figure, Group
from paratope.files.tally import RunningResults
from paratope.optimize.tours.cities import Cities
from paratope.report.page import Page
from paratope.report.plots import plot_confusion, plot_roc, plot_scores, plot_sweep, plot_timeline
from paratope.report.tour import length_in_words, plot_tour
from paratope.runtime.arrays import Array
from paratope.runtime.errors import counted, some_items

if TYPE_CHECKING:
    from paratope.optimize.tours.search import FoundTour

Rows = Sequence[Sequence[object]]

_MOST_ROWS, _MOST_FINDINGS, _MOST_CHANGES = 200, 50, 10
_MOST_CURVES, _MOST_CLASS_COLUMNS = 10, 5
#: A tour of more cities is smaller as pixels than as lines.
_MOST_CITIES_AS_LINES = 2000

#: By the model's `item_kind`.
_ITEMS = {
    "table": "a row of the table",
    "series": "a step of the series",
    "sequences": "a sequence",
    "log": "a line of the log",
    "sessions": "a session of the log",
}
_GROUPS = "Anomalies with the same cause share a row, which counts them and shows one example."
_LOG_GROUPS = (
    "An event of several lines, such as a traceback, counts once. <*> stands for the part of a "
    "message that varies."
)
_MARKS = "The unusual parts are marked in red, and ! means a score above the threshold."
_SCORES = (
    "A higher score is more unusual, and items to the right of the dashed line are anomalous. "
    "The grey area shows how normal items score when the model has not seen them."
)


def detection_page(normal: str | None, new: str, model: Any, tally: RunningResults) -> Page:
    scores, anomalies = tally.scores, tally.anomalies
    facts = {
        "items": len(scores),
        "anomalous": f"{anomalies:,} ({anomalies / max(len(scores), 1):.1%})",
        "threshold for the score": f"{model.threshold_:.2f}",
    }
    if model.false_alarm_rate_:
        facts["false alarms to expect"] = f"up to {100 * model.false_alarm_rate_:.3g}%"
    page = Page(f"What is unusual in {new}", _reference(normal, model), facts)
    if tally.verdict:
        _add_verdict(page, tally.verdict)
    groups = tally.listed(_MOST_FINDINGS)
    notes = [_GROUPS, _LOG_GROUPS] if model.item_kind == "log" else [_GROUPS]
    page.findings("Findings", groups, " ".join([*notes, _MARKS, tally.caption(len(groups))]))
    for figure in tally.figures:
        page.figure(*figure)
    if len(scores):
        page.figure("Scores", partial(plot_scores, model, scores, None), (8, 3.2), _SCORES)
        note = "The items run from left to right as in the input. Anomalies are red."
        page.figure("Scores in order", partial(plot_timeline, model, scores), (8, 2.6), note)
    return page


def _add_verdict(page: Page, verdict: Verdict) -> None:
    heading = "Is it like the normal data as a whole?"
    if verdict.passed:
        page.paragraph(heading, f"Yes, it shows no large change beyond chance: {verdict.tally}.")
    else:
        rows = [[change.description] for change in verdict.changes[:_MOST_CHANGES]]
        unlisted = len(verdict.changes) - len(rows)
        more = f" The list leaves out {counted(unlisted, 'further change')}." if unlisted else ""
        page.table(heading, ["what has changed"], rows, f"No: {verdict.tally}.{more}")


def add_ignored(page: Page, model: Any, patterns: Sequence[str] | None) -> None:
    """Say which lines of a log were silenced, by the model's own patterns or by these."""
    if model.item_kind not in ("log", "sessions"):
        return
    if silenced := dict.fromkeys([*model.ignore, *(patterns or ())]):
        listed = " or ".join(f'"{pattern}"' for pattern in silenced)
        page.introduce(f"Lines that match {listed} were not judged, because of --ignore.")


def add_unlearnt(page: Page, columns: Mapping[str, str], suspects: Sequence[str]) -> None:
    """What a model has not learnt: `columns`, each with the reason, and items of normal data."""
    if columns:
        page.table("Columns that were left out", ("column", "why"), columns.items())
    if suspects:
        page.paragraph(
            "Normal items that were not learnt",
            f"The normal data has {counted(len(suspects), 'item')} clearly unlike the rest: "
            f"{some_items(suspects, _MOST_ROWS)}. For the reasons, run paratope detect on that "
            "file alone.",
        )


def _reference(normal: str | None, model: Any) -> str:
    compared_with = f"what was learnt as normal from {normal}" if normal else "the other items"
    return f"Each item is {_ITEMS[model.item_kind]}, and is compared with {compared_with}."


def evaluation_page(
    normal: str | None,
    new: str,
    model: Any,
    scores: Array,
    is_anomaly: Array,
    facts: dict[str, str],
    findings: Sequence[Group],
) -> Page:
    page = Page(f"How well anomalies in {new} are found", _reference(normal, model), facts)
    page.figure("Scores", partial(plot_scores, model, scores, is_anomaly), (8, 3.2), _SCORES)
    curve = partial(plot_roc, scores, is_anomaly, threshold=model.threshold_)
    note = (
        "For every threshold, it shows the share of anomalies that are found against the share of "
        "normal items that are flagged. The dot is the model's threshold. The diagonal is chance."
    )
    page.figure("ROC curve", curve, (4.6, 4.4), note)
    page.findings("The most unusual items", findings, _MARKS)
    return page


def sweep_page(normal: str, new: str, results: Sequence[tuple[str, int, int, float]]) -> Page:
    rule, n, r, best = max(results, key=lambda result: result[3])
    facts = {"best ROC AUC": f"{best:.4f}", "with": f"--rule {rule} -n {n} -r {r}"}
    subtitle = (
        f"Each sequence is cut into windows of n symbols, and those are compared with {normal} "
        "on r symbols. A ROC AUC of 1 ranks every anomaly first, and 0.5 is chance."
    )
    page = Page(f"Negative selection on {new}, over n and r", subtitle, facts)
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

    note = "Each curve tells one class from all the others. The diagonal is chance."
    page.figure("ROC curves", curves, (5, 4.8), note)
    precision = hits / np.maximum(result.confusion.sum(axis=0), 1)
    rows = (
        (str(result.classes[i]), int(sizes[i]), f"{hits[i] / sizes[i]:.1%}", f"{precision[i]:.1%}")
        for i in largest[:_MOST_ROWS]
    )
    note = (
        "Recall is the share of a class's rows that are predicted as it. Precision is the share of "
        "the rows predicted as it that belong to it."
    )
    page.table("Classes", ("class", "rows", "recall", "precision"), rows, note)
    return page


def prediction_page(train: str, new: str, columns: Sequence[str], predictions: Rows) -> Page:
    """Each prediction has an item, its class, and the probability of that and of each class."""
    sureness = np.array([row[2] for row in predictions])
    classes, counts = np.unique(np.array([str(row[1]) for row in predictions]), return_counts=True)
    facts = {"rows": len(predictions), "classes predicted": len(classes)}
    page = Page(f"The classes of {new}", f"Learnt from {train}.", facts)
    largest = np.argsort(-counts, kind="stable")[:_MOST_ROWS]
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
    source: str,
    facts: dict[str, Any],
    overview: tuple[Sequence[str], Rows, str],
    drawing: Figure | None,
) -> Page:
    """`overview` has the columns, the rows and the note of a table."""
    page = Page(f"Clusters in {source}", "", facts)
    if drawing:
        page.figure(*drawing, is_dense=True)
    page.table("The largest clusters", *overview)
    return page


def tour_page(
    cities: Cities, found: "FoundTour", stops: Sequence[tuple[int, object, float]]
) -> Page:
    facts: dict[str, object] = {
        "cities": len(cities),
        "length": length_in_words(cities, found.length),
    }
    if found.generations:
        facts["rounds of search"] = found.generations
    subtitle = f"This is the shortest round trip found. The search ended because {found.message}."
    page = Page(f"A tour of {cities.title}", subtitle, facts)
    note = "It starts and ends at the red dot."
    if cities.map is None:
        note += " Only distances are known, so the places are estimates."
    draw, is_dense = partial(plot_tour, cities, found.tour), len(cities) > _MOST_CITIES_AS_LINES
    page.figure("The tour", draw, (8, 7), note, is_dense=is_dense)
    rows = [
        (stop, str(city), length_in_words(cities, leg)) for stop, city, leg in stops[:_MOST_ROWS]
    ]
    note = f"These are the first {_MOST_ROWS}; -o writes all." if len(stops) > _MOST_ROWS else ""
    page.table("Stops", ("stop", "city", "distance to the next"), rows, note)
    return page
