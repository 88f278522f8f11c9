"""Whole numbers of any size, as their residues in machine words.

Counting subtracts large numbers that nearly cancel, so floats would be wrong. The kernels count
once for each modulus instead, and the Chinese remainder theorem joins the results.
"""

import math
from collections.abc import Sequence

import numpy as np

from paratope.runtime.arrays import Array

WORD = 1 << 64


def moduli_above(bound: int, most_terms: int) -> list[int]:
    """Coprime moduli whose product passes `bound`; a larger bound only lengthens the list.

    The first is 2**64, which costs nothing. The others leave room to add up `most_terms` residues
    in a word, even if each is four times its modulus. A product of two can be that large, since its
    quotient is estimated in a double.
    """
    moduli, product = [WORD], WORD
    candidate = (1 << min(52, 60 - most_terms.bit_length())) - 1
    while product <= bound:
        if math.gcd(candidate, product) == 1:
            moduli.append(candidate)
            product *= candidate
        candidate -= 2
    return moduli


def combine(residues: Sequence[Array], moduli: Sequence[int]) -> Array:
    """The numbers with these int64 residues: uint64 for one modulus, else Python integers."""
    first = residues[0].view(np.uint64)
    if len(moduli) == 1:
        return first
    numbers, product = first.astype(object), WORD
    for residue, modulus in zip(residues[1:], moduli[1:], strict=True):
        step = (residue.astype(object) - numbers) * pow(product, -1, modulus) % modulus
        numbers += step * product
        product *= modulus
    return numbers


def as_floats(numbers: Array) -> Array:
    """The nearest doubles; infinity past the largest."""
    if numbers.dtype == object:
        numbers = np.where(numbers >= 2**1024 - 2**970, math.inf, numbers)
    return numbers.astype(np.float64)


def log2_of_successor(numbers: Array) -> Array:
    """``log(1 + x) / log(2)``, also of numbers past the largest double."""
    logarithms = np.log(1 + as_floats(numbers))
    for index in np.flatnonzero(np.isinf(logarithms)):
        logarithms.flat[index] = math.log(numbers.flat[index])
    return logarithms / math.log(2)


def count_type(bound: int) -> type:
    """The type of an array of counts up to `bound`."""
    return np.uint64 if bound < WORD else object
