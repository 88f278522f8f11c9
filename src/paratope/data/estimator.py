"""What turns a plain model into a scikit-learn estimator."""

from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from paratope.data.frames import Frame, in_memory, is_frame
from paratope.runtime.errors import InputError


class Estimator(BaseEstimator):
    def __init_subclass__(cls, **options: Any) -> None:
        """The docstring stands by the signature, in the plain class, which is the last base."""
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ or cls.__bases__[-1].__doc__

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    def _frame(self, X: Any, *, fitting: bool = False) -> Frame:
        """Refuses what is not a table in scikit-learn's own words, which its users know."""
        if isinstance(X, str | PathLike):
            raise InputError(f"expected a table, not its path; use read_table({str(X)!r})")
        if isinstance(X, Frame):
            return X
        X = in_memory(X)
        if not is_frame(X):
            mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
            X = check_array(
                X, dtype=object if mixed else None, ensure_all_finite=False, estimator=self
            )
            if not fitting and X.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input"
                )
        return Frame(X)


class TableEstimator(Estimator):
    """One that takes text and missing values."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
