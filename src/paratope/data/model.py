"""The base of every algorithm's plain class.

A plain class does all the work without scikit-learn, which takes longer to load than most commands
take to run. The public estimator puts `Estimator` in front of it.
"""

import inspect
from typing import Any, TypeVar

from paratope.data.frames import Frame
from paratope.runtime.state import State


class Model:
    #: How a command read the file that the model learnt from, as JSON values.
    recipe_: dict[str, Any] | None = None

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        raise NotImplementedError

    def _frame(self, X: Any, *, fitting: bool = False) -> Frame:
        return X if isinstance(X, Frame) else Frame(X)

    def _check_fitted(self) -> None:
        """Only an estimator can be unfitted in a caller's hands, so it does the checking."""


AnyModel = TypeVar("AnyModel", bound=Model)


def unfitted_like(model: AnyModel) -> AnyModel:
    return type(model)(**parameters_of(model))


def state_of(model: Model) -> State:
    """For a model that holds another, and saves it with itself."""
    return model._state()


def restored_like(model: AnyModel, state: State) -> AnyModel:
    """A model with the parameters of `model` and the fitted `state`."""
    restored = unfitted_like(model)
    restored._restore(state)
    return restored


def parameters_of(model: Model) -> dict[str, Any]:
    """The arguments of the model's constructor."""
    return {name: getattr(model, name) for name in inspect.signature(type(model)).parameters}
