"""Sequences of letters or tokens as items."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from paratope.data.cases import Cases
from paratope.data.sequences import Alphabet, Sequences, encode
from paratope.files.items import Batch, ItemFile, Items
from paratope.files.kinds.base import Detector, Kind, Learning, Normal
from paratope.files.kinds.events import EventRecipe
from paratope.files.kinds.forms import Form, new_form, normal_form
from paratope.files.kinds.sequence_reader import Batches, SequenceReader, SequenceRecipe
from paratope.files.sequences import Tokenizer
from paratope.runtime.errors import InputError, counted, remarks

if TYPE_CHECKING:
    from paratope.detect.sequences.model import SequenceModel

#: So many symbols show whether a file is like the normal one at all.
_TELLING_SYMBOLS = 200


class SequenceKind(Kind):
    def recognises(self, file: ItemFile) -> bool:
        return normal_form(file) is not None

    def normal(self, file: ItemFile, learning: Learning) -> Normal:
        from paratope.detect.sequences.model import SequenceModel

        batch, recipe = all_sequences(file)
        detector = SequenceModel(**learning.common, **learning.repertoire)  # type: ignore[arg-type]
        return Normal(batch, detector, lambda: recipe)

    def batches(self, detector: Detector, file: ItemFile) -> Iterator[Batch[Items]]:
        model = cast("SequenceModel", detector)
        batches = sequence_batches(file, model.alphabet_, model.letters_, model.recipe_)
        habits = model.scorer().habits
        for batch in batches:
            if habits and (lacking := habits.lacking(batch.items)):
                remarks.warning(
                    "%s: lacks %s like those of the normal log, so it is judged without them",
                    *(file.name, " and ".join(lacking)),
                )
                habits = None
            yield batch

    def keys(self, items: Items) -> list[Hashable]:
        sequences = cast(Sequences, items)
        keys = [tuple(sequences.item(index)) for index in range(len(items))]
        if isinstance(items, Cases) and any(details := items.details()):
            return list(zip(keys, details, strict=True))
        return list(keys)


def all_sequences(file: ItemFile) -> tuple[Batch[Sequences], dict[str, object]]:
    """With the recipe by which they were read."""
    if not (form := normal_form(file)):
        raise InputError(f"{file.name}: is a table, where sequences are needed")
    reader = SequenceReader(file, None)
    batches = list(reader.batches(form))
    if not (batches and len(batches[0].items.values)):
        raise InputError(f"{file.name}: has no items, so there is nothing to learn from")
    items = batches[0].items
    unit = "letters" if items.tokens is None else "tokens"
    size = f"{counted(len(items), 'sequence')} of {unit}"
    if isinstance(items, Cases):
        size = f"{counted(len(items), 'case')} of an event log"
    remarks.info("%s: read %s (--as changes that)", file.name, size)
    return batches[0], {
        "form": form.name,
        "columns": form.columns,
        "is_upper_case": reader.tokenizer.is_upper_case,
        "usual_length": max(int(np.median(items.lengths)), 1),
        "events": reader.events and asdict(reader.events),
    }


def sequence_batches(
    file: ItemFile, symbols: Collection[object], letters: bool, recipe: dict[str, object] | None
) -> Batches:
    file.check_is_data()
    learnt, alphabet = _learnt(symbols, letters, recipe), Alphabet(symbols)
    form = new_form(file, learnt.form, learnt.symbols)
    file.require(file.reading.required)
    numbers = {str(symbol): symbol for symbol in symbols if not isinstance(symbol, str)}
    known = total = 0
    for batch in filter(None, SequenceReader(file, learnt).batches(form)):
        if numbers and batch.items.tokens:  # a model from the library may have numbers
            tokens = [numbers.get(token, token) for token in batch.items.tokens]
            batch = replace(batch, items=replace(batch.items, tokens=tokens))
        if total < _TELLING_SYMBOLS:
            values = batch.items.values[:: 1 + len(batch.items.values) // 100_000]
            known += int((encode(alphabet.code_table(batch.items), values) < len(alphabet)).sum())
            if (total := total + len(values)) >= _TELLING_SYMBOLS:
                _remark_if_strange(file, known, total)
        yield batch
    if total < _TELLING_SYMBOLS:
        _remark_if_strange(file, known, total)


def _learnt(
    symbols: Collection[object], letters: bool, recipe: dict[str, object] | None
) -> SequenceRecipe:
    """A model from the library has no recipe, but its symbols tell the most of it."""
    tokenizer, texts = Tokenizer.of_alphabet(symbols, letters), frozenset(map(str, symbols))
    match recipe:
        case {
            "form": str(name),
            "columns": [*columns],
            "is_upper_case": is_upper,
            "usual_length": int(length),
            **rest,
        } if len(columns) == {"column": 1, "events": 2}.get(name, 0):
            is_upper = bool(is_upper) and not any(map(str.islower, texts))
            tokenizer = Tokenizer(tokenizer.separators, is_upper)
            events = EventRecipe.restored(rest.get("events"))
            return SequenceRecipe(
                Form(name, list(map(str, columns))), tokenizer, texts, length, events
            )
    return SequenceRecipe(Form("lines"), tokenizer, texts)


def _remark_if_strange(file: ItemFile, known: int, total: int) -> None:
    if 5 * known < total:
        remarks.warning(
            "%s: only %.0f%% of its symbols occur in the normal data; is it the right file?",
            *(file.name, 100 * known / total),
        )
