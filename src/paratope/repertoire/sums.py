"""The kernels of rules that add up a score for each place: matrices, and the Hamming distance."""

import numpy as np

from paratope.runtime.arrays import Array
from paratope.runtime.kernels import helper, kernel, lanes


@kernel
def seed_best(blocks: Array, tails: Array, scores: Array, best: Array) -> None:
    """Raise row ``blocks[i]`` of `best` to the score of each ending against ``tails[i]``."""
    size = len(scores)
    ending = np.empty(best.shape[1], best.dtype)
    for string in range(len(blocks)):
        ending[0], width = 0, 1
        for place in range(tails.shape[1] - 1, -1, -1):
            for symbol in range(size - 1, -1, -1):
                score, longer = scores[symbol, tails[string, place]], ending[symbol * width :]
                for lane in lanes(width):
                    longer[lane] = ending[lane] + score
            width *= size
        row = best[blocks[string]]
        for cell in range(width):
            row[cell] = max(row[cell], ending[cell])


@kernel
def spread_best(best: Array, scores: Array, old: Array, low: int, high: int) -> None:
    """Along the middle axis, give each symbol the best of an old value plus its score.

    `old` holds one tile of columns; this call does the tiles from `low` to `high`.
    """
    size, width = old.shape
    tiles, narrow = best.shape[2] // width, best.dtype.type
    new = np.empty(width, best.dtype)
    for tile in range(low, high):
        block, start = best[tile // tiles], tile % tiles * width
        for symbol in range(size):
            row = block[symbol, start:]
            for lane in lanes(width):
                old[symbol, lane] = row[lane]
        for symbol in range(size):
            for lane in lanes(width):
                new[lane] = old[0, lane] + scores[symbol, 0]
            for other in range(1, size):
                score, values = scores[symbol, other], old[other]
                for cell in range(width):
                    new[cell] = max(new[cell], narrow(values[cell] + score))
            row = block[symbol, start:]
            for lane in lanes(width):
                row[lane] = new[lane]


@kernel
def count_reaching(alive: Array, left: Array, right: Array, order: Array, k: int) -> int:
    """The cells of `alive` whose row and column scores reach `k`. Columns `order` fall in score."""
    count = 0
    for row in range(len(left)):
        for rank in range(len(right)):
            if left[row] + right[rank] < k:
                break
            count += int(alive[row, order[rank]])
    return count


@helper
def _score(scores: Array, symbol: int, other: int) -> int:
    """No matrix stands for the identity, which a large alphabet could not hold."""
    return int(scores[symbol, other]) if len(scores) else int(symbol == other)


@kernel
def count_matched(
    costs: Array,
    slack: int,
    scores: Array,
    best: Array,
    rows: Array,
    slacks: Array,
    weights: Array,
    steps: int,
) -> int:
    """The detectors within `slack` of `costs` that match one of `rows`; -1 if `steps` run out.

    A symbol's cost is what it scores below the best symbol, and a slack is the cost that a match
    allows. With `weights`, a detector counts for the weight of all the rows that it matches. The
    search goes depth first, and keeps the rows that the prefix can still match.
    """
    n, size = costs.shape
    near = np.empty((n + 1, len(rows)), np.int32)
    left = np.empty((n + 1, len(rows)), np.int32)
    kept, own_left = np.zeros(n + 1, np.int64), np.zeros(n + 1, np.int64)
    next_symbol = np.zeros(n + 1, np.int64)
    for row in range(len(rows)):
        near[0, row], left[0, row] = row, slacks[row]
    kept[0], own_left[0] = len(rows), slack
    place = total = 0
    while place >= 0:
        symbol = next_symbol[place]
        if symbol == size:
            place -= 1
            continue
        next_symbol[place] += 1
        steps -= 1
        if costs[place, symbol] > own_left[place]:
            continue
        steps -= kept[place]
        if steps < 0:
            return -1
        count = 0
        for index in range(kept[place]):
            row = near[place, index]
            other = rows[row, place]
            rest = left[place, index] - best[other] + _score(scores, symbol, other)
            near[place + 1, count], left[place + 1, count] = row, rest
            count += int(rest >= 0)
        if count and place + 1 < n:
            own_left[place + 1] = own_left[place] - costs[place, symbol]
            place += 1
            kept[place], next_symbol[place] = count, 0
        elif len(weights):
            for index in range(count):
                total += weights[near[n, index]]
        else:
            total += min(count, 1)
    return total
