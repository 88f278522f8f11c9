"""What the classic detectors share: a list of detectors, drawn against distinct self items."""

from typing import Any, Self

import numpy as np

from paratope.data.encoding import HasSchema, Schema
from paratope.data.sequences import Sequences
from paratope.detect.base import Detector
from paratope.detect.classic.balls import Balls, Cube
from paratope.detect.classic.strings import StringDetectors, StringSpace
from paratope.runtime.arrays import Array, distinct_rows
from paratope.runtime.kernels import choose_engine
from paratope.runtime.parallel import check_jobs, chunks, parallel_map
from paratope.runtime.parameters import Seed, generator, share
from paratope.runtime.state import State

_PAIRS_PER_CALL = 1 << 27


class ClassicModel(Detector, HasSchema):
    false_alarm_rate: float | None
    random_state: Seed
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw detectors that miss the self items `X`. `y` is ignored."""
        check_jobs(self.n_jobs)
        draws, rate = generator(self.random_state), self.false_alarm_rate
        space: StringSpace | Cube
        if self._is_on_strings(X):
            space = StringSpace.of(sequences := Sequences.of(X))
            selves = space.rows(sequences)
        else:
            space = Cube.of(frame := self._frame(X, fitting=True))
            selves = space.rows(frame)
        selves = selves[draws.permutation(distinct_rows(selves)[0])]
        choose_engine(100 * selves.size)
        detectors = self._draw(space, selves, draws)
        if rate is None:
            self.threshold_ = 0.0
        else:
            held = max(len(selves) // 4, 1)
            trial = self._draw(
                space, selves[held if len(selves) > 1 else 0 :], draws, like=detectors
            )
            self._calibrate(trial.score(selves[:held]), share("false_alarm_rate", rate))
            self.threshold_ = max(self.threshold_, 0.0)
        self._detectors = detectors
        return self

    def anomaly_score(self, X: Any) -> Array:
        """One score for each item; higher is more foreign."""
        self._check_fitted()
        detectors = self._detectors
        if isinstance(detectors, Balls):
            rows, cells = detectors.space.rows(self._frame(X)), detectors.centres
        else:
            rows, cells = detectors.space.rows(Sequences.of(X)), detectors.cells
        choose_engine(len(rows) * cells.size / 80)
        parts = chunks(len(rows), max(_PAIRS_PER_CALL // cells.size, 1024))
        return np.concatenate(
            parallel_map(lambda part: detectors.score(rows[part]), parts, self.n_jobs)
        )

    @property
    def detectors_(self) -> Any:
        detectors = self._detectors
        return detectors.centres if isinstance(detectors, Balls) else detectors.decoded()

    @property
    def radii_(self) -> Array:
        return self._detectors.radii  # type: ignore[union-attr]

    @property
    def schema_(self) -> Schema:
        return self._detectors.space.schema  # type: ignore[union-attr]

    def _is_on_strings(self, X: Any) -> bool:
        return False

    def _draw(
        self, space: Any, selves: Array, draws: "np.random.Generator", like: Any = None
    ) -> Balls | StringDetectors:
        """Detectors for `selves`; with `like`, a second set with the settings of that first one."""
        raise NotImplementedError

    def _state(self) -> State:
        self._check_fitted()
        return self._detectors.state() | {"threshold": self.threshold_}

    def _restore(self, state: State) -> None:
        self._detectors = (Balls if "centres" in state else StringDetectors).restored(state)
        self.threshold_ = float(state["threshold"])
