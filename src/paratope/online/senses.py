"""How a monitor sees one kind of item, as arrays that it can keep: the interface."""

from typing import Any

from paratope.online.vocabulary import Vocabulary
from paratope.runtime.arrays import Array
from paratope.runtime.state import State


class Sense:
    """A batch holds items whose symbols are numbers of the `vocabulary`. It has a length."""

    #: Of an epitope: the vector that says in what way an item is foreign.
    epitope_size: int

    def __init__(self, innate: Any, vocabulary: Vocabulary) -> None:
        self.innate, self.vocabulary = innate, vocabulary

    def packed(self, items: Any) -> Any:
        """A batch that shares no memory with the caller's `items`."""
        raise NotImplementedError

    def unpacked(self, batch: Any) -> Any:
        """What a detector takes."""
        raise NotImplementedError

    def parts(self, batch: Any) -> list[slice]:
        raise NotImplementedError

    def taken(self, batch: Any, indices: Array) -> Any:
        raise NotImplementedError

    def joined(self, batches: list[Any]) -> Any:
        raise NotImplementedError

    def judge(self, detector: Any) -> Any:
        """A function from a batch to its scores, and to the evidence that `epitopes` takes."""
        raise NotImplementedError

    def epitopes(self, batch: Any, evidence: Any, indices: Array) -> Array:
        raise NotImplementedError

    def learnt(self, batch: Any) -> Any:
        """A new detector, like the innate one, whose self is `batch`."""
        raise NotImplementedError

    def state_of(self, batch: Any) -> State:
        """With a vocabulary of its own, of just the symbols that it holds."""
        raise NotImplementedError

    def restored(self, state: State) -> Any:
        """The batch, in this sense's vocabulary."""
        raise NotImplementedError
