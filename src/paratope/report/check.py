"""The page of a check: the verdict, and each change with its two figures."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from paratope.detect.check.shares import percent
from paratope.detect.check.verdict import Change, Verdict
from paratope.report.page import Page
from paratope.runtime.errors import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_DRAWN = 20
_RULE = "A change is listed only if chance does not explain it, and it is large enough to matter."


def check_page(normal: str, new: str, verdict: Verdict) -> Page:
    facts = {
        "changes": len(verdict.changes),
        "items": verdict.items,
        "flagged as anomalous": verdict.flagged,
        "flagged if nothing had changed": verdict.expected_in_words,
    }
    outcome = "passes" if verdict.passed else "fails"
    subtitle = f"It is compared as a whole with what was learnt as normal from {normal}. {_RULE}"
    page = Page(f"{new} {outcome} the check", subtitle, facts)
    if verdict.changes:
        rows = [(change.kind, change.description) for change in verdict.changes]
        note = (
            'The figure after "against" is that of the normal data. To see which items are '
            "flagged, and why, run paratope detect on the same files."
        )
        page.table("Changes", ("kind", "what has changed"), rows, note)
    if drawn := list(filter(_quotes_shares, verdict.changes))[:_MOST_DRAWN]:
        size = (8, 0.9 + 0.5 * len(drawn))
        note = "These are the percentages of the changes above."
        page.figure("Normal and new", partial(_plot_shares, drawn), size, note)
    return page


def _quotes_shares(change: Change) -> bool:
    figures = (change.normal, change.new)
    return all(each is not None and percent(each) in change.description for each in figures)


def _plot_shares(changes: Sequence[Change], ax: "Axes") -> None:
    for side, offset, colour in (("normal", -0.19, "#8a94a6"), ("new", 0.19, "#c8371f")):
        shares = [getattr(change, side) for change in changes]
        places = [place + offset for place in range(len(changes))]
        bars = ax.barh(places, shares, 0.36, color=colour, label=side)
        ax.bar_label(bars, list(map(percent, shares)), padding=3)
    names = (printable(change.subject) for change in changes)
    labels = [
        f"{name[:30]}: {change.kind}" if name else change.kind
        for name, change in zip(names, changes, strict=True)
    ]
    ax.set_yticks(range(len(changes)), labels, parse_math=False)
    ax.set(xlim=(0, 1.12), ylim=(len(changes) - 0.5, -0.5), xticks=[])
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
