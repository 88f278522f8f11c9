"""Whether two shares differ surely, and by enough to matter. A change must do both.

Sureness alone would fail every large file, and size alone every small one.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.runtime.arrays import Array

#: The chance that one family of tests, such as those of all columns, fails an unchanged input.
DOUBT = 0.01
#: A medium effect in Cohen's h (1988): from 50% to 74%, from 2% to 15%, or from none to 6%.
LARGE = 0.5
#: What hardly ever happened matters from this share on, and so does the end of what had it.
_NOTICEABLE, _HARDLY_EVER = 0.02, 1 / 20


class Share(NamedTuple):
    """`part` of `whole` independent items. An array of parts is as many shares."""

    part: Array | float
    whole: float

    @property
    def value(self) -> Array:
        return np.asarray(self.part) / max(self.whole, 1e-9)

    def __str__(self) -> str:
        return percent(float(self.value))


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0.995 <= share < 1:
        return "over 99%"
    return "under 0.1%" if 0 < share < 0.001 else f"{float(f'{100 * share:.2g}'):g}%"


def effect(normal: Share, new: Share) -> Array:
    """Cohen's h, without its sign."""
    first, second = (np.arcsin(np.sqrt(np.clip(each.value, 0, 1))) for each in (normal, new))
    return 2 * np.abs(first - second)


def deviations(normal: Share, new: Share) -> Array:
    """How many standard errors apart the shares are: the root of the G statistic.

    With Yates's correction, this is close to Fisher's exact test even where a count is 0.
    """
    pooled = (np.asarray(normal.part) + new.part) / (normal.whole + new.whole)
    excess = new.part - pooled * new.whole
    excess = np.sign(excess) * np.maximum(np.abs(excess) - 0.5, 0)
    statistic = np.zeros(pooled.shape)
    for whole, sign in ((normal.whole, -1), (new.whole, 1)):
        for share, side in ((pooled, sign), (1 - pooled, -sign)):
            expected = np.maximum(whole * share, 1e-300)
            found = np.maximum(expected + side * excess, 1e-300)
            statistic += 2 * found * (np.log(found) - np.log(expected))
    return np.sqrt(np.maximum(statistic, 0))


def chance_of(deviation: float) -> float:
    """That of lying so many standard errors away, on either side."""
    return math.erfc(abs(deviation) / math.sqrt(2))


def is_sure(normal: Share, new: Share, doubt: float) -> Array:
    return np.vectorize(chance_of, otypes=[float])(deviations(normal, new)) < doubt


def matters(normal: Share, new: Share) -> Array:
    low, high = np.minimum(normal.value, new.value), np.maximum(normal.value, new.value)
    is_from_nothing = (low <= _HARDLY_EVER * high) | (1 - high <= _HARDLY_EVER * (1 - low))
    return (effect(normal, new) >= LARGE) | (is_from_nothing & (high - low >= _NOTICEABLE))


def differs(normal: Share, new: Share, doubt: float = DOUBT) -> Array:
    """Divide `doubt` by the number of comparisons that are made."""
    return matters(normal, new) & is_sure(normal, new, doubt)
