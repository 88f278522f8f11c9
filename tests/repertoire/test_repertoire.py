import json
import math
import pickle
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import detectors as reference

from paratope import InputError, ParatopeWarning, Repertoire
from paratope.repertoire import contiguous

ignore_dropped_windows = pytest.mark.filterwarnings("ignore:dropped .* self window")


@pytest.fixture(params=["table", "sweep"])
def both_gap_methods(request, monkeypatch):
    """Force the table from the first string on, or forbid it."""
    if request.param == "sweep":
        monkeypatch.setattr(contiguous, "_MAX_BRIDGE_ENTRIES", -1)
    else:
        monkeypatch.setattr(contiguous.ContiguousCounter, "_table_repays", lambda *_: True)


@st.composite
def small_cases(draw):
    alphabet = draw(st.sampled_from(["a", "ab", "ab", "abc"]))
    n = draw(st.integers(1, 5 if alphabet == "abc" else 7))
    r = draw(st.integers(1, n))
    rng = random.Random(draw(st.integers(0, 10**6)))

    def strings(count, odd_symbol):
        symbols = alphabet * 8 + draw(st.sampled_from(["", "", odd_symbol]))
        return ["".join(rng.choices(symbols, k=n)) for _ in range(count)]

    return strings(draw(st.integers(0, 9)), "x"), n, r, alphabet, strings(3, "xy")


@ignore_dropped_windows
@pytest.mark.parametrize("selection", ["negative", "positive"])
@settings(max_examples=120)
@given(case=small_cases())
def test_contiguous_equals_enumeration(both_engines, both_gap_methods, selection, case):
    selves, n, r, alphabet, strings = case
    positive = selection == "positive"
    repertoire = Repertoire(selves, n=n, r=r, alphabet=alphabet, selection=selection)
    lengths = [
        reference.match_lengths(selves, n, r, alphabet, string, positive=positive)
        for string in strings
    ]
    assert repertoire.size == len(reference.contiguous_detectors(selves, n, r, alphabet, positive))
    assert repertoire.count(strings).tolist() == [sum(x >= r for x in row) for row in lengths]
    for k in range(n + 1):
        expected = [sum(x >= k for x in row) for row in lengths]
        assert repertoire.count_exact(strings, min_match=k) == expected
    assert repertoire.longest_match(strings).tolist() == [max(row, default=0) for row in lengths]


@ignore_dropped_windows
@pytest.mark.parametrize("selection", ["negative", "positive"])
@given(case=small_cases())
def test_chunks_equal_enumeration(both_engines, selection, case):
    selves, n, r, alphabet, strings = case
    positive = selection == "positive"
    repertoire = Repertoire(selves, n=n, r=r, alphabet=alphabet, rule="chunk", selection=selection)
    lengths = [
        reference.match_lengths(selves, n, r, alphabet, string, "chunk", positive)
        for string in strings
    ]
    assert repertoire.size == len(reference.chunk_detectors(selves, n, r, alphabet, positive))
    assert repertoire.count_exact(strings) == [row.count(r) for row in lengths]
    assert repertoire.longest_match(strings).tolist() == [max(row, default=0) for row in lengths]


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), n=st.integers(42, 80), r=st.integers(1, 4))
def test_counts_past_64_bits_equal_the_integer_programme(
    both_engines, both_gap_methods, seed, n, r
):
    rng = random.Random(seed)
    selves = ["".join(rng.choices("abcd", k=n)) for _ in range(r * r)]
    strings = ["".join(rng.choices(symbols, k=n)) for symbols in ("abcd", "abcdx")]
    strings.append(selves[0][:20] + "ab" + selves[0][22:])
    repertoire = Repertoire(selves, n=n, r=r, alphabet="abcd")
    for k in {0, 1, r, r + 3}:
        expected = [reference.count_by_programme(selves, n, r, "abcd", s, k) for s in strings]
        assert repertoire.count_exact(strings, min_match=k) == expected
        assert repertoire.count(strings, min_match=k).tolist() == [float(x) for x in expected]


@ignore_dropped_windows
def test_published_exact_cases(data, both_gap_methods):
    for line in (data / "negsel-cases" / "exact.jsonl").read_text().splitlines():
        case = json.loads(line)
        repertoire = Repertoire(case["self"], n=case["n"], r=case["r"], alphabet=case["alphabet"])
        assert repertoire.size == case["size"], case["why"]
        assert repertoire.count_exact(case["input"]) == case["count"], case["why"]
        assert repertoire.longest_match(case["input"]).tolist() == case["longest_match"]


def test_windows_too_many_for_a_machine_word():
    alphabet = [chr(0x4E00 + code) for code in range(3000)]
    own = "".join(alphabet[:12])
    repertoire = Repertoire([own], n=12, r=11, alphabet=alphabet)
    assert repertoire.size == 3000**12 - (2 * 3000 - 1)
    assert repertoire.count_exact([own, own[:-1] + own[0], own[::-1]]) == [0, 2999, 5999]


def test_counts_past_the_largest_float_are_infinite_but_exact():
    repertoire = Repertoire(["a" * 400], n=400, r=1, alphabet="abcdefghijk")
    assert repertoire.count_exact(["b" * 400]) == [10**400 - 9**400]
    assert repertoire.count(["b" * 400, "a" * 400]).tolist() == [math.inf, 0]


@pytest.mark.parametrize("spell", [lambda c: f"call_{c}", ord, lambda c: chr(ord(c) + 0x1F600)])
def test_tokens_count_as_letters_do(spell):
    selves, strings = ["abcabc", "aabbcc"], ["cbacba", "abcabx", "aabbcc"]
    expected = Repertoire(selves, n=6, r=2).count_exact(strings)
    repertoire = Repertoire([list(map(spell, s)) for s in selves], n=6, r=2)
    assert repertoire.count_exact([list(map(spell, s)) for s in strings]) == expected
    assert set(repertoire.sample(1, random_state=0)[0]) <= set(map(spell, "abc"))


@pytest.mark.parametrize("selection", ["negative", "positive"])
@pytest.mark.parametrize("rule", ["contiguous", "chunk"])
def test_samples_are_uniform_over_the_repertoire(both_engines, rule, selection):
    selves, positive = ["abcab", "aabbc", "cccab"], selection == "positive"
    if rule == "chunk":
        chunks = reference.chunk_detectors(selves, 5, 2, "abc", positive)
        expected = {(position, "".join(chunk)) for position, chunk in chunks}
    else:
        expected = set(map("".join, reference.contiguous_detectors(selves, 5, 2, "abc", positive)))
    repertoire = Repertoire(selves, n=5, r=2, rule=rule, selection=selection)
    tally = Counter(repertoire.sample(100 * len(expected), random_state=0))
    assert set(tally) == expected
    chi_square = sum((count - 100) ** 2 / 100 for count in tally.values())
    assert chi_square < len(expected) + 4 * math.sqrt(2 * len(expected))


def test_samples_of_a_huge_repertoire_avoid_self_and_follow_the_seed():
    rng = random.Random(0)
    selves = ["".join(rng.choices("abcd", k=60)) for _ in range(8)]
    repertoire = Repertoire(selves, n=60, r=2)
    sample = repertoire.sample(30, random_state=1)
    assert repertoire.size > 2**64
    assert len(set(sample)) == 30
    assert max(reference.shared_run(detector, own) for detector in sample for own in selves) == 1
    assert sample == repertoire.sample(30, random_state=np.random.default_rng(1))


def test_results_do_not_depend_on_batch_threads_or_pickling():
    rng = np.random.default_rng(0)
    selves, strings = rng.integers(0, 9, (9000, 12)), rng.integers(0, 10, (90_000, 12))
    repertoire = Repertoire(selves, n=12, r=5, n_jobs=2)
    alone = [repertoire.count_exact(strings[row : row + 1])[0] for row in range(0, 90_000, 9000)]
    together = repertoire.count_exact(strings[::30])
    assert together[::300] == alone
    small = Repertoire(selves[:50], n=12, r=3, n_jobs=2)
    serial = Repertoire(selves[:50], n=12, r=3, n_jobs=1)
    assert small.count_exact(strings) == serial.count_exact(strings)
    assert pickle.loads(pickle.dumps(small)).count_exact(strings) == serial.count_exact(strings)


def test_a_trie_that_outgrows_its_index_keeps_every_window():
    rng = np.random.default_rng(1)
    selves = rng.integers(0, 30, (20_000, 8))
    repertoire = Repertoire(selves, n=8, r=5, rule="chunk", selection="positive")
    assert repertoire.size == sum(len(np.unique(selves[:, i : i + 5], axis=0)) for i in range(4))
    assert (repertoire.count(selves) == 4).all()


def test_longer_self_strings_are_learnt_whole_and_shorter_ones_reported():
    with pytest.warns(ParatopeWarning, match="2 self strings shorter than n=3"):
        repertoire = Repertoire(["abcab", "ab", ""], n=3, r=3)
    assert repertoire.count_exact(["abc", "bca", "cab", "aaa"]) == [0, 0, 0, 1]


def test_dropped_self_windows_are_counted():
    with pytest.warns(ParatopeWarning, match="dropped 3 self windows"):
        Repertoire(["aaax", "axaa"], n=4, r=2, alphabet="ab")


def test_no_strings_give_no_counts():
    repertoire = Repertoire(["abababab"], n=8, r=2)
    assert repertoire.count([]).shape == repertoire.longest_match([]).shape == (0,)
    assert repertoire.sample(0) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Repertoire(["ab"], n=2, r=3), r"r \(3\) must not be larger than n \(2\)"),
        (lambda: Repertoire(["ab"], n=2, r=0), "r must be a whole number"),
        (lambda: Repertoire(["ab"], n=2.5, r=1), "n must be a whole number"),
        (lambda: Repertoire(["ab"], n=10**6, r=1), "from 1 to 10,000"),
        (lambda: Repertoire(["ab"], n=2, r=1, rule="levenshtein"), "rule must be one of"),
        (lambda: Repertoire(["ab"], n=2, r=1, n_jobs=0), "n_jobs"),
        (lambda: Repertoire("ab", n=2, r=1), "a list of sequences, not one str"),
        (lambda: Repertoire([1, 2], n=2, r=1), "a string or a flat list of tokens"),
        (lambda: Repertoire([], n=2, r=1), "alphabet is empty"),
        (lambda: Repertoire(["ab"], n=2, r=1).count(["ab", "a"]), r"strings\[1\] has 1 symbol,"),
        (lambda: Repertoire(["ab", "ba"], n=2, r=1).sample(1), "repertoire is empty"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_jobs_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr(contiguous, "MAX_WEIGHTS", 10)
    with pytest.raises(InputError, match="past the limit"):
        Repertoire(["abcdef"], n=6, r=3).count(["abcdef"])
    monkeypatch.setattr("paratope.repertoire.self_strings.MAX_STRETCHES", 10)
    with pytest.raises(InputError, match="distinct stretches"):
        Repertoire(["abcdef"], n=6, r=3)
