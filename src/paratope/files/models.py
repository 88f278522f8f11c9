"""The model file: an `.npz` archive of arrays, with JSON metadata. See docs/model-file.md."""

import hashlib
import io
import json
import zipfile
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from paratope.data.model import Model, parameters_of
from paratope.files.atomic import atomic_write
from paratope.files.migrations import migrated
from paratope.files.text import MAX_BYTES, PathLike, Source, check_unpacked_size
from paratope.runtime.arrays import Array
from paratope.runtime.errors import InputError
from paratope.runtime.state import DamagedState, require

FORMAT_VERSION = 2

_METADATA = "paratope"
#: By public name, the class that does an estimator's work without scikit-learn.
_KINDS = {
    "AIRSClassifier": "classify.airs.AIRSModel",
    "CSAIMClassifier": "classify.csaim.CSAIMModel",
    "RECSAClassifier": "classify.recsa.RECSAModel",
    "AiNet": "cluster.ainet.AiNetModel",
    "ClonalgRecognizer": "cluster.clonalg.ClonalgModel",
    "Isis": "cluster.isis.IsisModel",
    "RaIsis": "cluster.ra.RaIsisModel",
    "LogDetector": "detect.logs.model.LogModel",
    "NegativeSelection": "detect.classic.negative_selection.NegativeSelectionModel",
    "SequenceDetector": "detect.sequences.model.SequenceModel",
    "SeriesDetector": "detect.series.model.SeriesModel",
    "SessionDetector": "detect.logs.sessions.SessionModel",
    "TableDetector": "detect.tables.model.TableModel",
    "VDetector": "detect.classic.v_detector.VDetectorModel",
    "Repertoire": "repertoire.repertoire.Repertoire",
    "DendriticCells": "online.dendritic.DendriticCells",
    "ImmuneMonitor": "online.monitor.ImmuneMonitor",
    "ImmuneSystem": "online.system.ImmuneSystem",
    "Optimizer": "optimize.optimizer.Optimizer",
}


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to `path`. If that fails, a file that was there stays as it was."""
    description, state = _described(model), model._state()
    arrays = {name: value for name, value in state.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in state.items() if name not in arrays}
    metadata = {"format_version": FORMAT_VERSION} | description
    metadata |= {"recipe": model.recipe_, "values": values}
    metadata = json.loads(json.dumps(metadata, default=_as_json))
    text = json.dumps(metadata | {"sha256": _digest(metadata, arrays)}).encode()
    if len(text) + sum(array.nbytes + 4096 for array in arrays.values()) > MAX_BYTES:
        raise InputError(f"the model is larger than the limit of {MAX_BYTES >> 30} GiB")
    with atomic_write(path) as file:
        np.savez(file, **{_METADATA: np.frombuffer(text, np.uint8)}, **arrays)  # type: ignore[arg-type]


def load(path: PathLike) -> Any:
    """Read a model that `save` or `paratope learn` wrote. No code from the file is ever run."""
    return read_model(Source(path), as_estimator=True)


def is_model(source: Source) -> bool:
    # A zip archive names its first member at byte 30, so this also knows a file that is cut short.
    return source.head.startswith(b"PK") and source.head[30:].startswith(_METADATA.encode())


def read_model(source: Source, *, as_estimator: bool = False) -> Any:
    content = source.content()
    try:
        metadata, arrays = _unpack(content)
        description, state = migrated(
            metadata["format_version"], metadata, metadata["values"] | arrays
        )
        model = _built(description, as_estimator)
        model._restore(state)
        model.recipe_ = description["recipe"]
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
    except ImportError:  # the installation's fault, and not the file's
        raise
    except Exception as error:  # zipfile, zlib, NumPy and json each have their own for bad bytes
        detail = error if isinstance(error, DamagedState) else f"{type(error).__name__}: {error}"
        raise InputError(
            f"{source.name}: the model file is damaged or altered ({detail})"
        ) from None
    return model


def _unpack(content: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    if not content.startswith(b"PK"):
        raise InputError("not a paratope model file" if content else "the model file is empty")
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise InputError("the model file is cut short")
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:
        if _METADATA not in archive:
            raise InputError("an archive, but not a paratope model file")
        check_unpacked_size(archive.zip, "the model file")
        metadata = json.loads(archive[_METADATA].tobytes())
        if metadata["format_version"] > FORMAT_VERSION or metadata["kind"] not in _KINDS:
            raise InputError(
                f"saved by a newer paratope (a {metadata['kind']} in format version "
                f"{metadata['format_version']}; this one reads up to {FORMAT_VERSION}); upgrade it"
            )
        arrays = {name: archive[name] for name in archive if name != _METADATA}
    require(metadata["format_version"] > 0, "its version")
    require(metadata.pop("sha256") == _digest(metadata, arrays), "its checksum is wrong")
    return metadata, arrays


def _described(model: Any) -> dict[str, Any]:
    kinds = {f"paratope.{home}": kind for kind, home in _KINDS.items()}
    homes = (f"{cls.__module__}.{cls.__name__}" for cls in type(model).__mro__)
    kind = next(filter(None, map(kinds.get, homes)), None)
    if kind is None:
        raise InputError(f"only paratope's models can be saved, not a {type(model).__name__}")
    parameters = parameters_of(model)
    for name, value in parameters.items():
        if isinstance(value, Model):
            parameters[name] = _described(value)
        elif isinstance(value, Mapping):  # JSON would turn its keys, such as classes, into text
            parameters[name] = {"pairs": list(value.items())}
        elif callable(value):
            raise InputError(f"a model file holds no code, so not the function given as {name}")
    return {"kind": kind, "parameters": parameters}


def _built(description: dict[str, Any], as_estimator: bool) -> Any:
    kind, parameters = description["kind"], dict(description["parameters"])
    for name, value in parameters.items():
        if isinstance(value, dict):
            parameters[name] = (
                _built(value, as_estimator) if "kind" in value else dict(value["pairs"])
            )
        elif isinstance(value, list):
            parameters[name] = tuple(value)
    module, _, name = _KINDS[kind].rpartition(".")
    module, name = ("paratope", kind) if as_estimator else (f"paratope.{module}", name)
    return getattr(import_module(module), name)(**parameters)


def _as_json(value: Any) -> Any:
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None  # a fitted model draws nothing more
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else list(value)


def _digest(metadata: dict[str, Any], arrays: dict[str, Array]) -> str:
    shapes = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    digest = hashlib.sha256(json.dumps([metadata, shapes], sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
