"""The compressed set of all detectors that selection leaves (Elberfeld and Textor 2011)."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from paratope.data.model import Model, parameters_of
from paratope.data.sequences import Alphabet, Sequences, Windows, encode
from paratope.repertoire.detectors import WILDCARD, Counter, Detectors, draw_ranks
from paratope.repertoire.once import BuiltOnce, building
from paratope.repertoire.residues import as_floats
from paratope.repertoire.rules import RULES
from paratope.repertoire.rules.base import without_unknown
from paratope.repertoire.self_strings import SelfStrings
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted, warn
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map
from paratope.runtime.parameters import Seed, choice, generator, number_array, whole_number
from paratope.runtime.state import State

MAX_TOTAL_COUNT = 10_000_000_000

_LISTED_AT_ONCE = 1024

Built = TypeVar("Built", bound=Counter)


class Repertoire(Model):
    """Every detector that selection leaves, held without listing them.

    ``detector in repertoire`` says whether it holds a detector, and iterating over it lists them,
    lazily and in the order of the alphabet.

    Parameters
    ----------
    self_strings
        Strings, or lists of tokens. Each window of `n` symbols of a longer one is learnt. A shorter
        one cannot be used, and a warning says how many there were.
    n
        The length of a string.
    r
        The threshold of a match. A larger one is stricter.
    rule
        A detector is a string of `n` symbols for ``"contiguous"``, where `r` adjacent ones must
        agree; for ``"hamming"``, where any `r` must; and for ``"matrix"``, where their scores must
        add up to `r`. It is (position, `r` symbols) for ``"chunk"``, (places, `r` symbols) for
        ``"pattern"``, and (places, `r` or more symbols) for ``"pattern_at_least"``; all of these
        symbols must agree.
    alphabet
        The symbols that detectors are made of; by default, those of `self_strings`. Self that has
        another symbol is dropped, with a warning. A *scored* string with another symbol is scored
        over the alphabet plus one extra symbol, which stands for every unknown one.
    selection
        ``"negative"`` keeps the detectors that match no self string, and ``"positive"`` the others.
        ``"weighted"`` counts each detector once for every self string that it matches (Schröder et
        al. 2024), so its counts are high for normal strings.
    matrix
        For the matrix rule, whole-number scores: a row for each symbol of a detector and a column
        for each symbol of a string, both in the order of `alphabet`.
    counts
        For weighted selection, how often each self string occurs; by default, once.
    r_positive
        A threshold below `r`. Negative selection then keeps only the detectors that match some
        self string at this threshold.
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
        matrix: Any = None,
        counts: Any = None,
        r_positive: int | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._rule = RULES[choice("rule", rule, RULES)](n, r, matrix)
        self.n, self.r, self.rule = self._rule.n, self._rule.r, rule
        self.matrix = None if matrix is None else np.array(matrix).astype(np.int64)
        if matrix is not None and (alphabet is None or isinstance(alphabet, set | frozenset)):
            raise InputError("a matrix needs an alphabet, in the order of its rows")
        self.selection = choice("selection", selection, ("negative", "positive", "weighted"))
        self.r_positive = None if r_positive is None else self._checked_r_positive(r_positive)
        check_jobs(n_jobs)
        self.n_jobs = n_jobs

        self._sequences = sequences = Sequences.of(self_strings)
        self.counts = None if counts is None else self._checked_counts(counts, sequences)
        self._infers_alphabet = alphabet is None
        self._alphabet = Alphabet(sequences.symbols() if alphabet is None else alphabet)
        if not len(self._alphabet):
            raise InputError("the alphabet is empty: there are no symbols to make detectors of")
        self._as_letters = sequences.tokens is None and self._alphabet.is_letters
        self._built = BuiltOnce()
        if selection == "weighted":
            self._own = without_unknown(self._coded_self())
            self._counter(len(self._alphabet))  # so that a job past the limits is refused now
        else:
            self._own = self._rule.learn(self._coded_self())

    def __repr__(self) -> str:
        return (
            f"<Repertoire n={self.n} r={self.r} rule={self.rule!r} selection={self.selection!r}, "
            f"{counted(len(self._alphabet), 'symbol')}>"
        )

    @property
    def alphabet(self) -> list[Any]:
        """The symbols that detectors are made of."""
        return list(self._alphabet.symbols)

    @property
    def self_strings(self) -> list[Any]:
        """The self strings, as they were given."""
        return self._sequences.items()

    @cached_property
    def size(self) -> int:
        """The number of detectors; with weighted selection, the sum of their weights."""
        return self._counter(len(self._alphabet)).size()

    def count(self, strings: Any, *, min_match: int | None = None) -> Array:
        """The number of detectors that match each string, rounded to the nearest float.

        With `min_match`, the detectors that match it at this threshold instead of r. A count past
        1.8e308 is infinite; `count_exact` has it.
        """
        return as_floats(self.count_array(strings, min_match=min_match))

    def count_exact(self, strings: Any, *, min_match: int | None = None) -> list[int]:
        """As `count`, in whole numbers of any size."""
        return self.count_array(strings, min_match=min_match).tolist()

    def count_array(self, strings: Any, *, min_match: int | None = None) -> Array:
        """As `count_exact`, in an array: uint64 if every count must fit, else Python integers."""
        windows, k = self._windows(strings), self.r
        if min_match is not None:
            self._check_unweighted("min_match")
            k = self._rule.threshold("min_match", min_match)
        per_call = self._counter(len(self._alphabet)).prepare(len(windows), k)
        return self._map(partial(self._count, k), windows, per_call)

    def longest_match(self, strings: Any) -> Array:
        """The most adjacent symbols that each string shares, in place, with any one detector."""
        return self._map(self._longest_match, self._windows(strings))

    def overlap(self, first: Any, second: Any) -> int:
        """The number of detectors that match both of two strings."""
        self._check_unweighted("overlap")
        if self.r_positive is not None:
            raise InputError("overlap does not apply to a repertoire with two thresholds")
        string, other, size = self._known(first)[None], self._known(second), len(self._alphabet)

        def survivors_matching_both(own: SelfStrings) -> int:
            before, after = (
                int(self._rule.select(strings, size, False).count(string, self.r)[0])
                for strings in (own, own.joined_by(other))
            )
            return before - after

        survivors = survivors_matching_both(self._own)
        if self.selection == "negative":
            return survivors
        return survivors_matching_both(SelfStrings.of_rows(string[:0], size)) - survivors

    def sample(self, k: int, random_state: Seed = None) -> list[Any]:
        """Draw `k` detectors uniformly, with replacement."""
        self._check_unweighted("sample")
        if whole_number("k", k, 0) and not self.size:
            raise InputError("the repertoire is empty, so there is no detector to draw")
        ranks = draw_ranks(self.size, k, generator(random_state))
        return list(map(self._written, self._selected(len(self._alphabet)).at(ranks)))

    def matching(self, string: Any) -> Iterator[Any]:
        """The detectors that match one string, lazily and in the order of the alphabet."""
        size = len(self._alphabet)
        selected = self._selected(size)
        candidates = self._rule.candidates(self._known(string), selected, size)
        return map(self._written, filter(selected.holds, candidates))

    def __iter__(self) -> Iterator[Any]:
        selected = self._selected(len(self._alphabet))
        size = selected.size()
        for start in range(0, size, _LISTED_AT_ONCE):
            ranks = np.array(range(start, min(start + _LISTED_AT_ONCE, size)), object)
            yield from map(self._written, selected.at(ranks))

    def __contains__(self, detector: Any) -> bool:
        places, symbols = self._rule.read(detector)
        codes, size = np.full(self.n, WILDCARD, np.int32), len(self._alphabet)
        codes[places] = self._codes(symbols)
        return bool(codes.max() < size) and self._selected(size).holds(codes)

    def with_self(self, strings: Iterable[Any], counts: Any = None) -> "Repertoire":
        """A new repertoire, selected against these self strings as well."""
        more, parameters = Sequences.of(strings), parameters_of(self)
        parameters["self_strings"] += more.items()
        if counts is not None or self.counts is not None:
            old = np.ones(len(self._sequences)) if self.counts is None else self.counts
            new = np.ones(len(more)) if counts is None else self._checked_counts(counts, more)
            parameters["counts"] = np.concatenate([old, new])
        if self._infers_alphabet:
            parameters["alphabet"] = None
        return Repertoire(**parameters)

    def _state(self) -> State:
        """The parameters hold all else, and selecting again is quicker than reading its tables."""
        # This refuses symbols that a model file cannot hold.
        Alphabet([*self._alphabet.symbols, *self._sequences.symbols()]).state()
        return {"infers_alphabet": self._infers_alphabet}

    def _restore(self, state: State) -> None:
        self._infers_alphabet = bool(state["infers_alphabet"])

    def _checked_r_positive(self, r_positive: int) -> int:
        r_positive = self._rule.threshold("r_positive", r_positive)
        if self.selection != "negative":
            raise InputError(f"r_positive goes with negative selection, not {self.selection}")
        if r_positive >= self.r:
            raise InputError(f"r_positive ({r_positive}) must be smaller than r ({self.r})")
        return r_positive

    def _checked_counts(self, counts: Any, sequences: Sequences) -> Array:
        if self.selection != "weighted":
            raise InputError(f"counts go with weighted selection, not {self.selection}")
        counts = number_array("counts", counts)
        if (
            counts.shape != (len(sequences),)
            or not ((counts >= 0) & (counts == counts.round())).all()
        ):
            raise InputError(
                "counts must have a whole number of at least 0 for each self string, "
                f"{len(sequences):,} in all"
            )
        if (counts * np.maximum(sequences.lengths - self.n + 1, 1)).sum() > MAX_TOTAL_COUNT:
            raise InputError(f"the counts add up to over {MAX_TOTAL_COUNT:,}, the limit")
        return counts.astype(np.int64)

    def _check_unweighted(self, what: str) -> None:
        if self.selection == "weighted":
            raise InputError(f"{what} does not apply to weighted selection")

    def _coded_self(self) -> SelfStrings:
        sequences = self._sequences
        windows, each = Windows.sliding(sequences, self.n)
        if short := int((each == 0).sum()):
            warn(f"{counted(short, 'self string')} shorter than n={self.n} could not be used")
        codes = encode(self._alphabet.code_table(sequences), sequences.values)
        weights = (
            np.broadcast_to(1, len(windows)) if self.counts is None else self.counts.repeat(each)
        )
        own = SelfStrings(codes, windows.starts, weights, self.n, len(self._alphabet))
        return own if weights.all() else own.where(weights > 0)

    def _codes(self, string: Any) -> Array:
        sequences = Sequences.of([string])
        return encode(self._alphabet.code_table(sequences), sequences.values)

    def _known(self, string: Any) -> Array:
        codes = self._codes(string)
        if len(codes) != self.n or codes.max() == len(self._alphabet):
            raise InputError(f"{string!r} is not a string of n={self.n} symbols of the alphabet")
        return codes

    def _written(self, detector: Array) -> Any:
        places = np.flatnonzero(detector != WILDCARD)
        symbols = self._alphabet.spell(detector[places].tolist(), as_letters=self._as_letters)
        return self._rule.written(places.tolist(), symbols)

    def _windows(self, strings: Any) -> Windows:
        if isinstance(strings, Windows) and strings.length == self.n:
            return strings
        sequences = Sequences.of(strings)
        sequences.check_length(self.n)
        return Windows(sequences, sequences.offsets[:-1], self.n)

    def _map(
        self, score: Callable[[int, Array], Array], windows: Windows, per_call: int = 1 << 18
    ) -> Array:
        """Apply `score` to the codes of the windows, a matrix at a time, on all threads."""
        table = self._alphabet.code_table(windows.sequences)
        choose_engine(10 * len(windows) * self.n)

        def score_part(part: slice) -> Array:
            return self._by_alphabet(score, encode(table, windows[part].matrix()))

        parts = chunks(len(windows), min(per_call, (1 << 18) // self.n))
        return np.concatenate(parallel_map(score_part, parts, self.n_jobs))

    def _by_alphabet(self, score: Callable[[int, Array], Array], codes: Array) -> Array:
        """Score strings with an unknown symbol over one more symbol than the others."""
        size = len(self._alphabet)
        if codes.max(initial=0) < size:
            return score(size, codes)
        has_unknown = (codes == size).any(axis=1)
        wider = score(size + 1, codes[has_unknown])
        scores = np.empty(len(codes), wider.dtype)
        scores[has_unknown] = wider
        scores[~has_unknown] = score(size, codes[~has_unknown])
        return scores

    def _count(self, k: int, alphabet_size: int, codes: Array) -> Array:
        counter = self._counter(alphabet_size)
        if alphabet_size > len(self._alphabet):
            with building:
                counter.prepare(len(codes), k)
        return counter.count(codes, k)

    def _longest_match(self, alphabet_size: int, codes: Array) -> Array:
        return self._rule.longest_match(self._selected(alphabet_size), codes)

    def _counter(self, alphabet_size: int) -> Counter:
        if self.selection == "weighted":
            return self._once(self._rule.weigh, alphabet_size)
        return self._selected(alphabet_size)

    def _selected(self, alphabet_size: int) -> Detectors:
        """With weighted selection, the detectors that have some weight."""
        if self.r_positive is not None:
            return self._once(self._rule.select_between, alphabet_size, self.r_positive)
        return self._once(self._rule.select, alphabet_size, self.selection != "negative")

    def _once(self, build: Callable[..., Built], *arguments: int) -> Built:
        key = (build.__name__, *arguments)
        return self._built.get_or_build(key, partial(build, self._own, *arguments))
