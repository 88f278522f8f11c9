import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import detectors
from reference import sequences as reference

from paratope import SequenceDetector
from paratope.data.sequences import Sequences
from paratope.detect.sequences import composition, trie
from paratope.detect.sequences.coded import coded
from paratope.detect.sequences.explain import Explainer
from paratope.detect.sequences.folds import Neighbours
from paratope.detect.sequences.learning import Learner
from paratope.detect.sequences.normal import NormalSequences
from paratope.detect.sequences.scoring import VIEWS

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot set a false alarm rate")


def with_repeats(texts, most):
    pairs = st.lists(st.tuples(texts, st.integers(1, most)), min_size=1, max_size=8)
    return pairs.map(lambda pairs: [item for item, copies in pairs for _ in range(copies)])


def views(profile, items):
    packed = Sequences.of(items)
    batch = coded(packed, profile.alphabet.code_table(packed), slice(0, len(items)))
    return dict(zip(VIEWS, profile.judge(batch)[0].T[: len(VIEWS)], strict=True))


def learnt(items, reach=0):
    normal = NormalSequences.of(Sequences.of(items))
    learner = Learner(
        normal, Neighbours(normal.variant_of, reach), np.random.default_rng(0), 1, trusting=False
    )
    return learner, learner.learn(censor=False)[0]


def assert_views_equal_their_definitions(profile, normal, items):
    alphabet, recurring = profile.alphabet.symbols, profile.normal.recurring
    model = reference.KneserNey(normal, profile.order.trie.max_depth, alphabet)
    measured = views(profile, items)
    for index, item in enumerate(items):
        actual = {view: values[index] for view, values in measured.items()}
        low, high = reference.composition_bounds(item, normal, alphabet, recurring)
        assert low - 1e-3 <= actual.pop("composition") <= high + 1e-3
        surprises = model.surprises(item)
        expected = {
            "order": np.sqrt(surprises).mean(),
            "intrusion": reference.worst_stretch(surprises, profile.order.drift),
            "length": min(abs(math.log((len(item) + 10) / (len(x) + 10))) for x in normal),
            "unknown": not set(item) <= set("".join(normal)),
            "skipped": reference.skip_cost(item, normal, recurring),
        }
        assert actual == pytest.approx({k: float(v) for k, v in expected.items()}, abs=1e-3)


@settings(max_examples=40)
@given(normal=with_repeats(st.text("abc", max_size=16), 40), new=st.text("abcx", max_size=16))
def test_views_equal_their_definitions(both_engines, normal, new):
    items = [new, normal[0], normal[0] + new, normal[0][::-1]]
    assert_views_equal_their_definitions(learnt(normal)[1], normal, items)


@settings(max_examples=20)
@given(normal=st.lists(st.text("abcd", max_size=8), min_size=12, max_size=16, unique=True))
def test_a_fold_is_judged_as_if_its_block_and_its_borders_had_never_been_seen(normal):
    learner, _ = learnt(normal, reach=1)
    fold_of = learner.folds.of_variant[learner.normal.variant_of]
    held = np.flatnonzero(fold_of == 3)
    rest = [item for place, item in enumerate(normal) if abs(place - held).min() > 2]
    items = [normal[place] for place in held]
    assert_views_equal_their_definitions(learner.profile_without(3), rest, items)


@given(st.lists(st.text("abé", max_size=3), min_size=1, max_size=30), st.integers(0, 30))
def test_normal_sequences_keep_every_item_in_its_place(items, cut):
    normal = NormalSequences.of(Sequences.of(items[:cut])).followed_by(Sequences.of(items[cut:]))
    variants = ["".join(normal.variants.item(index)) for index in range(len(normal.variants))]
    assert variants == sorted(set(items))
    assert [variants[index] for index in normal.variant_of] == items


@settings(max_examples=60)
@given(normal=with_repeats(st.text("abc", max_size=9), 30), new=st.text("abc", max_size=9))
def test_what_a_reason_says_of_normal_data_is_true(normal, new):
    profile = learnt(normal)[1]
    ((reason, _),) = Explainer(profile).findings(Sequences.of([new]), np.array([True]), 1)
    assert reason
    for cause in reason.split("; "):
        assert is_true(cause, new, normal), cause


def is_true(cause, item, normal):
    def number(text):
        return 1 if text == "once" else int(text.removesuffix(" times"))

    if found := re.fullmatch(
        r"'(\w*)' (at|as) (.*) (never occurs|occurs only (.*)) in normal.*", cause
    ):
        opening = "$" if found[3] in ("the start", "a whole item") else ""
        closing = "$" if found[3] in ("the end", "a whole item") else ""
        stretch = opening + found[1] + closing
        times = number(found[5]) if found[5] else 0
        return stretch in f"${item}$" and reference.occurrences(stretch, normal) == times
    if found := re.fullmatch(
        r"(?:.* at (\d+).*|ends after (\d+)|is empty), .* usually (.*)", cause
    ):
        before = "$" + item[: int(found[1]) - 1 if found[1] else int(found[2] or 0)]
        usual = "$" if found[3] == "ends" else found[3][5:-1]
        contexts = [before[start:] for start in range(len(before) + 1)]
        cases = [sum(reference.occurrences(x + y, normal) for y in "abc$") for x in contexts]
        cases[-1] -= len(normal)  # the first edge of an item follows nothing
        context, total = next(
            ((x, n) for x, n in zip(contexts, cases, strict=False) if n >= 5), ("", cases[-1])
        )
        return reference.occurrences(context + usual, normal) > total / 2
    if found := re.fullmatch(
        r"'(\w)' .*: it comes before '(\w)' in (all|\d+ of the) (\d+) .*", cause
    ):
        step, later, keeping, total = found.groups()
        openings = [x[: x.index(later)] for x in normal if later in x]
        keeping = int(total if keeping == "all" else keeping.split()[0])
        is_counted = (len(openings), sum(step in x for x in openings)) == (int(total), keeping)
        return is_counted and step not in item[: item.index(later)]
    if found := re.fullmatch(r"'(\w)' is missing, though (all )?(\d+) .*", cause):
        return found[1] not in item and sum(found[1] in x for x in normal) == int(found[3])
    if found := re.fullmatch(r"has (?:no )?'(\w)'.*, where .* have (none|it (.*))", cause):
        ends = [number(text) for text in found[3].split(" to ")] if found[3] else [0]
        is_outside = not ends[0] <= item.count(found[1]) <= ends[-1]
        return is_outside and set(ends) <= {x.count(found[1]) for x in normal}
    if found := re.fullmatch(r"unknown symbol '(\w)' at (\d+)(?:, and (\d+) more)?", cause):
        places = [place for place, symbol in enumerate(item) if symbol not in "".join(normal)]
        claimed = found[1], int(found[2]) - 1, int(found[3] or 0)
        return claimed == (item[places[0]], places[0], len(places) - 1)
    if found := re.fullmatch(r"(\d+) letters? long, .* length is (\d+)", cause):
        return len(item) == int(found[1]) != int(found[2]) in map(len, normal)
    return cause == "few normal items have a similar mix of symbols"


@pytest.mark.parametrize("rule", ["contiguous", "chunk"])
@settings(max_examples=25)
@given(
    normal=st.lists(st.text("ab", min_size=5, max_size=9), min_size=2, max_size=4),
    new=st.text("abx", min_size=5, max_size=8),
    r=st.integers(1, 5),
)
def test_given_n_and_r_scores_are_the_papers(rule, normal, new, r):
    detector = SequenceDetector(n=5, r=r, rule=rule).fit(normal)
    selves = [item[i : i + 5] for item in normal for i in range(len(item) - 4)]
    counts = [
        sum(x >= r for x in detectors.match_lengths(selves, 5, r, detector.alphabet_, window, rule))
        for window in (new[i : i + 5] for i in range(len(new) - 4))
    ]
    expected = np.mean(counts if rule == "chunk" else np.log2(np.add(counts, 1)))
    assert detector.anomaly_score([new])[0] == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["contiguous", "chunk"])
def test_sequences_shorter_than_a_window_are_judged_too(rule):
    detector = SequenceDetector(n=6, r=3, rule=rule).fit(["abcabcabc", "cc", "bcabca"])
    own, part, foreign, empty = detector.anomaly_score(["cc", "abca", "acb", ""])
    assert own == part == 0
    assert foreign > 0
    assert empty > 0


def test_a_trie_past_its_budget_gets_shallower(monkeypatch):
    monkeypatch.setattr(trie, "_NODE_BUDGET", 20_000)
    normal = np.random.default_rng(0).integers(0, 6, (200, 60))
    detector = SequenceDetector().fit(normal)
    assert 3 <= detector.depth_ < 12
    assert len(detector._profile.order.trie.parent) <= 20_000
    assert not any(explanation.anomalous for explanation in detector.explain(normal))


@pytest.mark.parametrize(
    ("symbols", "copied", "depth"), [(5000, 0, 2), (200, 0, 3), (12, 0, 6), (5000, 200, 12)]
)
def test_a_large_trie_ends_where_stretches_no_longer_recur(symbols, copied, depth):
    normal = np.random.default_rng(0).integers(0, symbols, (5000, 30))
    normal[:copied, :20] = normal[-1, :20]
    assert SequenceDetector().fit(normal).depth_ == depth


def test_a_shallower_trie_still_knows_its_items_and_their_order():
    draw = np.random.default_rng(0)
    successors, steps = draw.integers(3000, size=(3000, 20)), [draw.integers(3000, size=6000)]
    for _ in range(29):
        steps.append(successors[steps[-1], draw.integers(20, size=6000)])
    normal, new = np.split(np.transpose(steps), [5000])
    detector = SequenceDetector().fit(normal)
    assert detector.depth_ < 12
    assert np.mean(detector.predict(new) < 0) < 0.03
    assert np.mean(detector.predict(new[:, ::-1]) < 0) > 0.99
    assert detector.anomaly_score(normal).mean() < detector.anomaly_score(new).mean()


@given(st.lists(st.text("ab", max_size=6), min_size=1, max_size=9), st.integers(2, 8))
def test_the_recurring_share_is_that_of_a_count(items, length):
    items = [*items, "abababab"]
    stretches = [f"${x}$"[at : at + length] for x in items for at in range(len(x) + 3 - length)]
    codes = np.array(list(f"${'$'.join(items)}$".encode()), np.int32)
    room = np.concatenate([np.arange(len(item) + 2, 1, -1) for item in items])
    expected = np.mean([stretches.count(each) > 1 for each in stretches])
    assert trie._recurring_share(codes, room, length) == pytest.approx(expected)


def test_limited_prototypes_still_cover_a_rare_kind(monkeypatch):
    monkeypatch.setattr(composition, "_MAX_PROTOTYPES", 32)
    rng = np.random.default_rng(0)
    common = ["".join(rng.choice(list("abcd"), 200)) for _ in range(600)]
    profile = learnt([*common, *["xy" * 100, "yx" * 99] * 3])[1]
    assert len(profile.composition.prototypes) == 32
    assert profile.composition.copies.max() >= 3
    assert views(profile, ["xy" * 100])["composition"][0] <= 0.05
