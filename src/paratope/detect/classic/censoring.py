"""Generate and censor, whatever a detector is."""

from collections.abc import Callable

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError, counted
from paratope.runtime.parallel import chunks

_MOST_CANDIDATES = 4096
_SELF_PER_PASS = 512


def censored(candidates: Array, selves: Array, misses: Callable[[Array, Array], Array]) -> Array:
    """The candidates that miss all of self. Candidates and self items are rows.

    `misses` takes candidates as columns. Self comes a part at a time, so that most candidates that
    fail cost little.
    """
    for part in chunks(len(selves), _SELF_PER_PASS):
        candidates = candidates[misses(candidates.T, selves[part])]
    return candidates


def gather(
    survivors_of: Callable[[int], Array], wanted: int, max_attempts: int, advice: str
) -> Array:
    """Call `survivors_of` with numbers of candidates to draw, until `wanted` have survived."""
    batches, found, attempts = [], 0, 0
    while found < wanted:
        # Give up early where even a generous reading of the rate so far cannot get there.
        hopeful_rate = (found + 3 * found**0.5 + 10) / max(attempts, 1)
        if found + hopeful_rate * (max_attempts - attempts) < wanted:
            raise InputError(
                f"self leaves no room for {counted(wanted, 'detector')}: {found:,} of "
                f"{counted(attempts, 'random candidate')} missed it; {advice}"
            )
        expected = (wanted - found) * (attempts + 1) // (found + 1)
        count = min(expected + 32, _MOST_CANDIDATES, max_attempts - attempts)
        batches.append(survivors_of(count))
        found, attempts = found + len(batches[-1]), attempts + count
    return np.concatenate(batches)[:wanted]
