import json
import math
import pickle
import random
from collections import Counter
from itertools import islice, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.detectors import shared_run
from reference.rules import all_detectors, greedy_order, matches

from paratope import InputError, ParatopeWarning, Repertoire, choose_self, load, save
from paratope.repertoire.rules import RULES, hamming, matrix

STRING_RULES = ["contiguous", "hamming", "matrix"]


class Case:
    """A small random job for a rule, with its answers by enumeration."""

    def __init__(self, rule, seed):
        rng = self.rng = random.Random(seed)
        self.rule, self.alphabet = rule, rng.choice(["a", "ba", "ab", "abc", "cab"])
        self.n = rng.randint(1, 4 if len(self.alphabet) == 3 else 6)
        self.r, self.matrix, self.scores = rng.randint(1, self.n), None, None
        if rule == "matrix":
            scale = rng.choice([1, 1, 1000])
            self.matrix = [
                [scale * rng.randint(-2, 3) for _ in self.alphabet] for _ in self.alphabet
            ]
            self.scores = dict(
                zip(product(self.alphabet, repeat=2), np.ravel(self.matrix), strict=True)
            )
            self.r = scale * rng.randint(-2, 2 * self.n)
        self.own, self.strings = self.drawn(rng.choice([0, 1, 2, 4, 7, 70])), self.drawn(3)

    def drawn(self, count):
        return ["".join(self.rng.choices(self.alphabet, k=self.n)) for _ in range(count)]

    def repertoire(self, **options):
        shape = {"n": self.n, "r": self.r, "rule": self.rule, "matrix": self.matrix}
        return Repertoire(self.own, alphabet=self.alphabet, **shape, **options)

    def matches(self, detector, string, r=None):
        return matches(self.rule, detector, string, self.r if r is None else r, self.scores)

    def weights(self, selection, extra=""):
        tally = Counter(self.own)
        weights = {
            detector: sum(count for own, count in tally.items() if self.matches(detector, own))
            for detector in all_detectors(self.rule, self.n, self.r, self.alphabet + extra)
        }
        keep = {
            "negative": lambda w: int(w == 0),
            "positive": lambda w: int(w > 0),
            "weighted": int,
        }
        return {detector: keep[selection](weight) for detector, weight in weights.items()}

    def counts(self, weights, strings=None, r=None):
        return [
            sum(w for detector, w in weights.items() if w and self.matches(detector, string, r))
            for string in strings or self.strings
        ]

    def check_listing(self, repertoire, weights, *, whole=True):
        held = [detector for detector, weight in weights.items() if weight]
        assert not whole or list(repertoire) == held
        for detector in self.rng.choices(list(weights), k=5):
            assert (detector in repertoire) == (detector in held)
        string = self.strings[0]
        assert list(repertoire.matching(string)) == [d for d in held if self.matches(d, string)]


seeds = given(seed=st.integers(0, 10**6))


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=25)
@seeds
def test_every_rule_and_selection_equals_enumeration(both_engines, rule, seed):
    case = Case(rule, seed)
    for selection in ("negative", "positive", "weighted"):
        repertoire, weights = case.repertoire(selection=selection), case.weights(selection)
        assert repertoire.size == sum(weights.values())
        assert repertoire.count_exact(case.strings) == case.counts(weights)
        assert repertoire.count_exact([]) == []
        case.check_listing(repertoire, weights)
        if selection != "weighted":
            first, second, _ = case.strings
            also = {d: w for d, w in weights.items() if case.matches(d, second)}
            assert [repertoire.overlap(first, second)] == case.counts(also, [first])
        if rule != "matrix" and len(case.own) < 9 and case.n < 6:
            odd = ["x" + case.strings[0][1:]]
            expected = case.counts(case.weights(selection, "x"), odd) + case.counts(weights)
            assert repertoire.count_exact(odd + case.strings) == expected


@pytest.mark.parametrize("rule", STRING_RULES)
@settings(max_examples=40)
@seeds
def test_two_thresholds_and_other_matches_equal_enumeration(rule, seed):
    case = Case(rule, seed)
    weights, k = case.weights("negative"), case.rng.randint(0, case.n)
    assert case.repertoire().count_exact(case.strings, min_match=k) == case.counts(weights, r=k)
    if case.r > 1:
        low = case.rng.randint(1, case.r - 1)
        for detector in weights:
            weights[detector] *= any(case.matches(detector, own, low) for own in case.own)
        repertoire = case.repertoire(r_positive=low)
        assert repertoire.size == sum(weights.values())
        assert repertoire.count_exact(case.strings) == case.counts(weights)
        case.check_listing(repertoire, weights)


@pytest.mark.parametrize("method", ["scores", "search"])
@pytest.mark.parametrize("rule", ["hamming", "matrix"])
@settings(max_examples=25)
@seeds
def test_the_methods_for_larger_jobs_equal_enumeration(
    both_engines, monkeypatch, rule, method, seed
):
    monkeypatch.setattr(hamming, "MAX_CELLS", 0)
    monkeypatch.setattr(matrix, "_TILE", 4)
    if method == "search":
        monkeypatch.setattr(matrix, "MAX_SCORED", 0)
    case = Case(rule, seed)
    for selection in ("negative", "positive"):
        repertoire, weights = case.repertoire(selection=selection), case.weights(selection)
        for k in (case.r, case.rng.randint(0, case.n)):
            assert repertoire.count_exact(case.strings, min_match=k) == case.counts(weights, r=k)
        case.check_listing(repertoire, weights, whole=method == "scores")


@pytest.mark.parametrize(
    ("rule", "n", "r"),
    [
        ("contiguous", 40, 3),
        ("contiguous", 40, 38),
        ("contiguous", 9, 2),
        ("contiguous", 12, 4),
        ("hamming", 30, 29),
        ("chunk", 40, 30),
        ("pattern", 30, 29),
    ],
)
def test_weights_past_64_bits_are_the_sum_of_the_overlaps_with_self(rule, n, r):
    rng, alphabet = random.Random(0), [chr(0x100 + code) for code in range(200)]
    base = rng.choices(alphabet, k=n)
    strings = ["".join(c if rng.random() < 0.96 else alphabet[0] for c in base) for _ in range(4)]
    options = {"n": n, "r": r, "rule": rule, "alphabet": alphabet}
    unselected, own, counts = Repertoire([], **options), strings[:3], [100, 1, 200]
    expected = [
        sum(count * unselected.overlap(s, x) for s, count in zip(own, counts, strict=True))
        for x in strings
    ]
    assert max(expected) > 0
    repeated = Repertoire(np.repeat(own, counts), selection="weighted", **options)
    counted = Repertoire(own, counts=counts, selection="weighted", **options)
    assert repeated.count_exact(strings) == counted.count_exact(strings) == expected


def test_shared_cases(data):
    for line in (data / "negsel-cases" / "more-rules.jsonl").read_text().splitlines():
        case = json.loads(line)
        assert answers_to(case, data) == case["expect"], case["id"]


def answers_to(case, data):
    own, strings = (case.get(key) or lines_in(case, key, data) for key in ("self", "strings"))
    if case["kind"] == "greedy":
        return {"order": choose_self(own, r=case["r"])}
    own = [line for line in own if case.get("skip_lines_with", " ") not in line]
    names = ("n", "r", "rule", "alphabet", "matrix", "r_positive")
    negative, positive, weighted = (
        Repertoire(own, selection=selection, **{name: case.get(name) for name in names})
        if selection == "negative" or "r_positive" not in case
        else None
        for selection in ("negative", "positive", "weighted")
    )
    answers = {
        "size": lambda: negative.size,
        "negative_size": lambda: negative.size,
        "positive_size": lambda: positive.size,
        "total_weight": lambda: weighted.size,
        "counts": lambda: negative.count_exact(strings),
        "negative": lambda: negative.count_exact(strings),
        "positive": lambda: positive.count_exact(strings),
        "weighted": lambda: weighted.count_exact(strings),
        "overlap": lambda: [[negative.overlap(x, y) for y in strings] for x in strings],
        "detectors": lambda: list(negative),
        "matching": lambda: [list(negative.matching(string)) for string in strings],
    }
    return {key: answers[key]() for key in case["expect"]}


def lines_in(case, key, data):
    return (data / case[f"{key}_file"]).read_text().split() if f"{key}_file" in case else []


@given(st.lists(st.text("abc", min_size=4, max_size=4), max_size=30), st.integers(1, 4))
def test_the_choice_of_self_is_the_greedy_one(both_engines, strings, r):
    assert choose_self(strings, r=r) == greedy_order(strings, r)


def test_the_chosen_peptides_select_as_all_do(data):
    peptides = (data / "sequences" / "peptides" / "self-6mers.txt").read_text().split()
    chosen = choose_self([peptide for peptide in peptides if "X" not in peptide], r=4)
    assert len(chosen) == 130_403
    assert Repertoire(chosen, n=6, r=4).size == 10_970_411


def test_tokens_are_chosen_and_listed_as_tokens():
    assert choose_self([["open", "read"], ["open", "read"], [1, 2]], r=2) == [
        ["open", "read"],
        [1, 2],
    ]
    repertoire = Repertoire([["open", "read"]], n=2, r=1, rule="hamming")
    assert list(repertoire) == [["read", "open"]]
    assert ["read", "open"] in repertoire
    assert ["read", "close"] not in repertoire
    assert [(1, 2), (1, 2)] in Repertoire([[(1, 2), (3, 4)]], n=2, r=2)


def test_a_huge_repertoire_is_listed_lazily_and_past_its_dead_ends():
    own, string = "ab" * 40, "ab" * 38 + "abba"
    repertoire = Repertoire([own], n=80, r=4, alphabet="abc")
    assert list(islice(repertoire, 2)) == ["a" * 80, "a" * 79 + "b"]
    assert list(repertoire.matching(own)) == []
    found = list(islice(repertoire.matching(string), 50))
    assert found == sorted(set(found))
    assert [shared_run(d, string) >= 4 > shared_run(d, own) for d in found] == [True] * 50


@pytest.mark.parametrize("rule", RULES)
def test_more_self_saving_and_pickling_keep_the_answers(tmp_path, rule):
    case = Case(rule, 11)
    case.own, more = case.drawn(3), case.drawn(2)
    weighted = case.repertoire(selection="weighted", counts=[2, 0, 1]).with_self(more, [1, 3])
    negative = case.repertoire().with_self(more)
    for repertoire, counts in ((negative, [1] * 5), (weighted, [2, 0, 1, 1, 3])):
        case.own = np.repeat(repertoire.self_strings, counts).tolist()
        expected = case.counts(case.weights(repertoire.selection))
        assert repertoire.count_exact(case.strings) == expected
        save(repertoire, tmp_path / "model")
        for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(repertoire))):
            assert copy.count_exact(case.strings) == expected
            assert list(copy) == list(repertoire)


def test_an_inferred_alphabet_grows_with_self_even_after_saving(tmp_path):
    save(Repertoire([[1, 2]], n=2, r=2, r_positive=1), tmp_path / "model")
    grown = load(tmp_path / "model").with_self([[3, 3]])
    assert list(grown) == [[1, 1], [1, 3], [2, 2], [2, 3], [3, 1], [3, 2]]


def test_a_self_string_with_an_unknown_symbol_is_dropped_whole():
    with pytest.warns(ParatopeWarning, match="dropped 1 self string for"):
        repertoire = Repertoire(["aax", "bbb"], n=3, r=2, rule="hamming", alphabet="ab")
    assert list(repertoire) == ["aaa", "aab", "aba", "baa"]


def test_a_long_hamming_repertoire_counts_but_has_no_size():
    repertoire = Repertoire(["a" * 60], n=60, r=58, rule="hamming", alphabet="abcd")
    ball = 1 + 60 * 3 + math.comb(60, 2) * 9
    assert repertoire.count_exact(["a" * 60, "b" * 4 + "a" * 56, "b" * 60]) == [0, ball - 6, ball]
    with pytest.raises(InputError, match=r"NP-hard.*4\^60"):
        _ = repertoire.size


def test_a_search_that_runs_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(matrix, "MAX_STEPS", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 steps"):
        Repertoire(["ab" * 30], n=60, r=30, rule="hamming").count(["a" * 60])


def small(**options):
    return Repertoire(["ab"], **{"n": 2, "r": 2} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small(rule="matrix"), "needs a matrix"),
        (lambda: small(matrix=np.eye(2)), "goes with the matrix rule"),
        (lambda: small(rule="matrix", matrix=np.eye(2)), "needs an alphabet"),
        (lambda: small(rule="matrix", matrix=np.eye(3), alphabet="ab"), r"shape \(3, 3\)"),
        (lambda: small(rule="matrix", matrix=np.eye(2) / 2, alphabet="ab"), "whole numbers"),
        (lambda: small(rule="matrix", matrix=np.eye(2), alphabet="ab").count(["ax"]), "outside"),
        (lambda: small(counts=[1]), "weighted selection"),
        (lambda: small(counts=[1, 2], selection="weighted"), "for each self string"),
        (lambda: small(counts=[-1], selection="weighted"), "at least 0"),
        (lambda: small(counts=[math.inf], selection="weighted"), "the limit"),
        (lambda: small(r_positive=2), "smaller than r"),
        (lambda: small(r_positive=1, rule="chunk"), "rules only"),
        (lambda: small(r_positive=1, selection="positive"), "negative selection"),
        (lambda: small(rule="hamming").longest_match(["ab"]), "rules only"),
        (lambda: small(selection="weighted").sample(1), "weighted"),
        (lambda: small().overlap("ab", "ax"), "of the alphabet"),
        (lambda: small().matching("abb"), "n=2 symbols"),
        (lambda: "abb" in small(), "n=2 symbols"),
        (lambda: (0, "ab") in small(rule="pattern"), "its places"),
        (lambda: (1, "ab") in small(rule="chunk"), "a position from 0 to 0"),
        (lambda: Repertoire(["a" * 900], n=900, r=9, rule="pattern_at_least"), "#P-hard"),
        (lambda: choose_self(["ab", "a"], r=1), "one length"),
        (lambda: choose_self(["ab"], r=3), "must not be larger"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_sample_file_holds_its_repertoire():
    repertoire = load(Path(__file__).parent.parent / "files" / "models" / "2-repertoire.npz")
    case = Case("matrix", 0)
    case.alphabet, case.n, case.r, case.own = "abc", 4, 5, ["abca"] * 3 + ["abab"]
    case.scores = dict(zip(product("abc", repeat=2), [2, 0, 1, 0, 2, -1, 1, -1, 3], strict=True))
    strings = ["abca", "cccc", "bbab"]
    assert repertoire.count_exact(strings) == case.counts(case.weights("weighted"), strings)
