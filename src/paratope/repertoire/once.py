"""Tables that are built when first needed, by whichever thread needs them first."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")

#: Shared by all repertoires, since a lock of its own would keep one from being pickled.
building = threading.RLock()


class BuiltOnce(dict[Hashable, Any]):
    def get_or_build(self, key: Hashable, build: Callable[[], Value]) -> Value:
        if key not in self:
            with building:
                if key not in self:
                    self[key] = build()
        return self[key]
