from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paratope.detect.base import Explanation
from paratope.detect.findings import Finding, Group, Groups, ShownCell
from paratope.detect.grouping import gist
from paratope.detect.row_tables import runs_of_rows
from paratope.detect.scorer import ScoredBatch


class Caused(ScoredBatch):
    explained = 0

    def __init__(self, scores, causes):
        super().__init__(np.array(scores, float), 2)
        self.causes = causes

    def explanations(self, indices):
        Caused.explained += len(indices)
        return [Explanation(self.scores[i], True, f"'{self.causes[i]}' at {i}") for i in indices]


def grouped(scores, causes, cuts, most=1000):
    grouper, groups = Caused([], []).grouper(is_for_page=False), Groups(most)
    for a, b in pairwise([0, *sorted(cuts), len(scores)]):
        groups.add(grouper.add(Caused(scores[a:b], causes[a:b]), range(len(scores))[a:b]))
    return groups.ordered()


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from("abc"))), st.sets(st.integers(0, 30)))
def test_groups_are_those_of_the_whole_input_wherever_it_is_cut(items, cuts):
    scores, causes, expected = [s for s, _ in items], [c for _, c in items], {}
    for cause in {cause for score, cause in items if score > 2}:
        members = [i for i, (score, own) in enumerate(items) if score > 2 and own == cause]
        members.sort(key=lambda i: -scores[i])
        expected[f"'{cause}'"] = (
            len(members),
            str(members[0]),
            list(map(str, members[:6])),
            scores[members[-1]],
        )
    groups = grouped(scores, causes, cuts)
    assert {g.key: (g.size, g.example.name, g.names, g.lowest_score) for g in groups} == expected
    assert all(group.is_exact for group in groups)
    assert all(a.example.score >= b.example.score for a, b in pairwise(groups))


def test_a_flood_is_sampled_and_its_counts_are_marked_as_estimates():
    scores, causes = 3 + np.random.default_rng(0).random(400_000), list("aaab" * 100_000)
    scores[-7], causes[-7], Caused.explained = 50, "rare", 0
    groups = grouped(scores, causes, range(20_000, 400_000, 20_000))
    assert Caused.explained < 2500
    assert (groups[0].key, groups[0].size) == ("'rare'", 1)
    assert sum(group.size for group in groups) == 400_000
    for group in groups[1:]:
        assert group.size == pytest.approx(Counter(causes)[group.key.strip("'")], rel=0.15)
        assert group.size_in_words.startswith("~")


def test_of_many_causes_the_strongest_are_kept():
    groups = Groups(10)
    for score in [*np.random.default_rng(0).permutation(5000), 0]:
        groups.add([Group(score, "", 1, Finding("", score, True, ""), (score,))])
        assert len(groups.ordered()) <= 20
    assert [group.key for group in groups.ordered()[:10]] == list(range(4999, 4989, -1))
    assert not groups.ordered()[-1].is_exact  # its first member was dropped


@pytest.mark.parametrize(
    ("first", "second", "are_alike"),
    [
        ("'a b' at 3-4, where", "'a b' at 17, where", True),
        ("x is -1.5e-07, too low; y is 2", "x is 3,000, too low; z is 1", True),
        ("unknown symbol 'E12' at 3", "unknown symbol 'E13' at 3", False),
        ("unknown symbol '12' at 3", "unknown symbol '13' at 3", False),
        ("unknown symbol 'x' at 3", "unknown symbol 'x' at 4, and 2 more", True),
        ("v1 is 5, too high", "v2 is 5, too high", False),
    ],
)
def test_the_gist_of_a_reason(first, second, are_alike):
    assert (gist(first) == gist(second)) == are_alike


@given(st.lists(st.sets(st.sampled_from("abcdefgh"), max_size=3) | st.none()), st.integers(3, 9))
def test_tables_keep_the_order_fit_their_room_and_hold_every_foreign_cell(blames, room):
    findings = [
        Finding("", 0, True, "", cells=[ShownCell(c, str(n), c in blame) for c in "abcdefgh"])
        if blame is not None
        else Finding("", 0, True, "")
        for n, blame in enumerate(blames)
    ]
    tables = list(runs_of_rows(findings, lambda _: 1, room))
    rows = [(columns, row) for columns, rows in tables for row in rows]
    for found, (columns, row) in zip(findings, rows, strict=True):
        assert [cell.column for cell in row] == columns
        assert len(row) == min(room, len(found.cells))
        assert {cell for cell in found.cells if cell.is_foreign} <= set(row) <= set(found.cells)
