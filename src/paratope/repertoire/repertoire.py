"""The compressed set of all detectors that selection leaves (Elberfeld and Textor 2011)."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, partial
from typing import Any

import numpy as np

from paratope.data.sequences import Alphabet, Sequences, Windows, encode
from paratope.repertoire import trie as tries
from paratope.repertoire.contiguous import ContiguousCounter, strings_sharing
from paratope.repertoire.layers import node_starts
from paratope.repertoire.residues import WORD, as_floats
from paratope.repertoire.sampling import detectors_at, draw_ranks, split_ranks
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map
from paratope.runtime.parameters import Seed, choice, generator, whole_number

MAX_LENGTH = 10_000
MAX_STRETCHES = 50_000_000
RULES = ("contiguous", "chunk")


def check_matching(n: Any, r: Any, rule: Any) -> tuple[int, int, str]:
    n, r = whole_number("n", n, 1, MAX_LENGTH), whole_number("r", r, 1)
    if r > n:
        raise InputError(f"r ({r}) must not be larger than n ({n})")
    return n, r, choice("rule", rule, RULES)


class Repertoire:
    """Every detector that matches no self string, held without listing them.

    Parameters
    ----------
    self_strings
        Strings, or lists of tokens. Each window of `n` symbols of a longer one is learnt. A shorter
        one cannot be used, and a warning says how many there were.
    n
        The length of a string.
    r
        How many adjacent symbols a detector must share with a string, in place, to match it.
    rule
        ``"contiguous"``: a detector is a string of `n` symbols. ``"chunk"``: it is a position and
        `r` symbols.
    alphabet
        The symbols that detectors are made of; by default, those of `self_strings`. A self window
        with another symbol is dropped, with a warning. A *scored* string with another symbol is
        scored over the alphabet plus one extra symbol, which stands for every unknown one.
    selection
        ``"negative"`` keeps the detectors that match no self string, ``"positive"`` the others.
    n_jobs
        Threads to score with; -1 for all cores.

    Examples
    --------
    >>> repertoire = Repertoire(["aaaa", "abab"], n=4, r=2)
    >>> repertoire.size
    4
    >>> repertoire.count_exact(["bbbb", "aaaa"])
    [3, 0]
    """

    def __init__(
        self,
        self_strings: Iterable[Any] | Sequences,
        *,
        n: int,
        r: int,
        rule: str = "contiguous",
        alphabet: Iterable[Hashable] | None = None,
        selection: str = "negative",
        n_jobs: int | None = -1,
    ) -> None:
        self.n, self.r, self.rule = check_matching(n, r, rule)
        self.selection = choice("selection", selection, ("negative", "positive"))
        check_jobs(n_jobs)
        self.n_jobs = n_jobs

        sequences = Sequences.of(self_strings)
        self._alphabet = Alphabet(sequences.symbols() if alphabet is None else alphabet)
        if not len(self._alphabet):
            raise InputError("the alphabet is empty: there are no symbols to make detectors of")
        self._as_letters = sequences.tokens is None and self._alphabet.is_letters
        self._trie = self._learn(sequences)
        self._counters: dict[int, ContiguousCounter] = {}

    def __repr__(self) -> str:
        return (
            f"<Repertoire n={self.n} r={self.r} rule={self.rule!r} selection={self.selection!r}, "
            f"{counted(len(self._alphabet), 'symbol')}>"
        )

    @property
    def alphabet(self) -> list[Any]:
        """The symbols that detectors are made of."""
        return list(self._alphabet.symbols)

    @cached_property
    def size(self) -> int:
        """The number of detectors."""
        if self.rule == "chunk":
            return sum(part.size for part in self._chunk_parts)
        survivors = self._counter(len(self._alphabet)).size()
        return len(self._alphabet) ** self.n - survivors if self._positive else survivors

    def count(self, strings: Any, *, min_match: int | None = None) -> Array:
        """The number of detectors that match each string, rounded to the nearest float.

        With `min_match`, the number of r-contiguous detectors that share at least that many
        adjacent symbols with it instead. A count past 1.8e308 is infinite; `count_exact` has it.
        """
        return as_floats(self.count_array(strings, min_match=min_match))

    def count_exact(self, strings: Any, *, min_match: int | None = None) -> list[int]:
        """As `count`, in whole numbers of any size."""
        return self.count_array(strings, min_match=min_match).tolist()

    def count_array(self, strings: Any, *, min_match: int | None = None) -> Array:
        """As `count_exact`, in an array: uint64 if every count must fit, else Python integers."""
        windows = self._windows(strings)
        if self.rule == "chunk":
            if min_match is not None:
                raise InputError("min_match applies to the contiguous rule only")
            return self._map(self._count_chunks, windows)
        k = self.r if min_match is None else whole_number("min_match", min_match, 0, self.n)
        per_call = self._counter(len(self._alphabet)).prepare(len(windows), k) if k else None
        count = partial(self._by_alphabet, partial(self._count_contiguous, k))
        return self._map(count, windows, per_call)

    def longest_match(self, strings: Any) -> Array:
        """The most adjacent symbols that each string shares, in place, with any one detector."""
        windows = self._windows(strings)
        if self.rule == "chunk":
            return self._map(self._longest_chunk, windows)
        return self._map(partial(self._by_alphabet, self._longest_contiguous), windows)

    def sample(self, k: int, random_state: Seed = None) -> list[Any]:
        """Draw `k` detectors uniformly, with replacement. A chunk is (position, symbols)."""
        if whole_number("k", k, 0) and not self.size:
            raise InputError("the repertoire is empty, so there is no detector to draw")
        ranks = draw_ranks(self.size, k, generator(random_state))
        if self.rule == "contiguous":
            return self._detectors_at(ranks)
        sizes = np.array([part.size for part in self._chunk_parts], object)
        positions, ranks = split_ranks(ranks, sizes)
        drawn = [
            iter(part._detectors_at(ranks[positions == position]))
            for position, part in enumerate(self._chunk_parts)
        ]
        return [(position, next(drawn[position])) for position in positions.tolist()]

    @property
    def _positive(self) -> bool:
        return self.selection == "positive"

    def _learn(self, sequences: Sequences) -> tries.Trie:
        windows, counts = Windows.sliding(sequences, self.n)
        if short := int((counts == 0).sum()):
            warn(f"{counted(short, 'self string')} shorter than n={self.n} could not be used")
        codes = encode(self._alphabet.code_table(sequences), sequences.values)
        unknown = len(self._alphabet)
        if (codes == unknown).any():
            dropped = _windows_holding(codes == unknown, windows, self.r)
            warn(
                f"dropped {counted(dropped, 'self window')} of r={self.r} symbols "
                "for holding a symbol outside the alphabet"
            )
        empty = tries.empty_trie(self.r, positions=self.n)
        return tries.extended(
            empty, codes, windows.starts, windows.starts + self.n, unknown, MAX_STRETCHES
        )

    def _windows(self, strings: Any) -> Windows:
        if isinstance(strings, Windows) and strings.length == self.n:
            return strings
        sequences = Sequences.of(strings)
        sequences.check_length(self.n)
        return Windows(sequences, sequences.offsets[:-1], self.n)

    def _map(
        self, score: Callable[[Array], Array], windows: Windows, per_call: int | None = None
    ) -> Array:
        """Apply `score` to the codes of the windows, a matrix at a time, on all threads."""
        table = self._alphabet.code_table(windows.sequences)
        choose_engine(10 * len(windows) * self.n)
        parts = chunks(len(windows), per_call or (1 << 18) // self.n)
        return np.concatenate(
            parallel_map(
                lambda part: score(encode(table, windows[part].matrix())), parts, self.n_jobs
            )
        )

    def _counter(self, alphabet_size: int) -> ContiguousCounter:
        if alphabet_size not in self._counters:
            counter = ContiguousCounter(self._trie, self.n, alphabet_size)
            self._counters.setdefault(alphabet_size, counter)
        return self._counters[alphabet_size]

    def _by_alphabet(
        self, score: Callable[[ContiguousCounter, Array], Array], codes: Array
    ) -> Array:
        """Score strings with an unknown symbol over one more symbol than the others."""
        size = len(self._alphabet)
        if codes.max(initial=0) < size:
            return score(self._counter(size), codes)
        has_unknown = (codes == size).any(axis=1)
        wider = score(self._counter(size + 1), codes[has_unknown])
        scores = np.empty(len(codes), wider.dtype)
        scores[has_unknown] = wider
        scores[~has_unknown] = score(self._counter(size), codes[~has_unknown])
        return scores

    def _count_contiguous(self, k: int, counter: ContiguousCounter, codes: Array) -> Array:
        everything = strings_sharing(self.n, k, counter.alphabet_size)
        if k == 0:
            counts = np.full(len(codes), counter.size(), np.uint64 if everything < WORD else object)
        else:
            if counter.alphabet_size > len(self._alphabet):
                counter.prepare(len(codes), k)
            counts = counter.count(tries.walk(self._trie, codes), k)
        return everything - counts if self._positive else counts

    def _longest_contiguous(self, counter: ContiguousCounter, codes: Array) -> Array:
        # The answer lies from `low` to `high`; counts settle what reachability alone cannot.
        low, high = np.zeros(len(codes), np.int64), np.full(len(codes), self.n)
        if not self._positive:
            longest = counter.longest_from_contexts(tries.walk(self._trie, codes))
            low, high = np.maximum(longest, 0), np.where(longest < 0, self.r - 2, longest)
        while (unsettled := low < high).any():
            middle = (low + high + 1) // 2
            k = int(middle[unsettled].max())
            rows = np.flatnonzero(unsettled & (middle == k))
            matched = self._count_contiguous(k, counter, codes[rows]) > 0
            low[rows[matched]], high[rows[~matched]] = k, k - 1
        return low

    def _count_chunks(self, codes: Array) -> Array:
        foreign = tries.walk(self._trie, codes).foreign
        return (~foreign if self._positive else foreign).sum(axis=1, dtype=np.uint64)

    def _longest_chunk(self, codes: Array) -> Array:
        longest = np.full(len(codes), self.r)
        if (unmatched := self._count_chunks(codes) == 0).any():
            rest = codes[unmatched]
            lengths = [
                part._by_alphabet(part._longest_contiguous, window)
                for position, part in enumerate(self._chunk_parts)
                for window in [np.ascontiguousarray(rest[:, position : position + self.r])]
            ]
            longest[unmatched] = np.max(lengths, axis=0)
        return longest

    @cached_property
    def _chunk_parts(self) -> list["Repertoire"]:
        """The chunks at one position are the r-contiguous detectors of its windows, with n = r."""
        nodes = np.flatnonzero(self._trie.depth == self.r)
        starts = node_starts(self._trie)[nodes]
        parts = []
        for position in range(self.n - self.r + 1):
            codes = tries.codes_of_nodes(self._trie, nodes[starts == position], self.r).ravel()
            windows = Sequences(codes, np.arange(0, len(codes) + 1, self.r), self.alphabet)
            part = Repertoire(
                windows, n=self.r, r=self.r, alphabet=self.alphabet, selection=self.selection
            )
            part._as_letters = self._as_letters
            parts.append(part)
        return parts

    def _detectors_at(self, ranks: Array) -> list[Any]:
        counter = self._counter(len(self._alphabet))
        codes = detectors_at(counter, ranks, positive=self._positive)
        return [self._alphabet.spell(row, as_letters=self._as_letters) for row in codes.tolist()]


def _windows_holding(marked: Array, strings: Windows, r: int) -> int:
    """How many windows of `r` symbols, over all strings, hold a marked symbol."""
    marks = np.concatenate([[0], np.cumsum(marked)])
    spoilt = np.concatenate([[0], np.cumsum(marks[r:] > marks[:-r])])
    return int((spoilt[strings.starts + strings.length - r + 1] - spoilt[strings.starts]).sum())
