"""The operator's model, run by fastembed. Only the `semantic` extra can import this module.

Vectors are whole numbers, and texts are embedded one at a time. A similarity is then exact, and does not
depend even in its last digit on which other texts, perhaps private ones, were in a batch or a matrix.
"""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from loguru import logger
from numpy.typing import NDArray
from pyroaring import BitMap

from cqnode.schema.lessons import Query

_CHARACTERS_READ = 1000  # About the 256 tokens on which small models are trained.
_MODEL_FILES = ("onnx/model.onnx", "model.onnx", "model_optimized.onnx")

Vector = NDArray[np.float32]

logger.disable("fastembed")


def _register(name: str, source: str, model_file: str) -> str:
    """A model that fastembed does not list is taken to be a sentence-transformers one."""
    if name.lower() not in {known["model"].lower() for known in TextEmbedding.list_supported_models()}:
        sources = ModelSource(hf=source)
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, sources, dim=0, model_file=model_file)
    return name


def _quantised(vector: Vector) -> bytes:
    return np.round(vector * (127 / (np.abs(vector).max() or 1))).astype(np.int8).tobytes()


class Model:
    def __init__(self, named: str, home: Path, may_download: bool) -> None:
        """`named` is a folder, which may be relative to `home`, or else a name on Hugging Face."""
        options: dict[str, Any] = {
            "cache_dir": os.environ.get("FASTEMBED_CACHE_PATH")
            or platformdirs.user_cache_dir("cqnode", False),
            "threads": 1,
        }
        folder = home / Path(named).expanduser()
        if folder.is_dir() or named.startswith((".", "~")) or Path(named).is_absolute():
            file = next((file for file in _MODEL_FILES if (folder / file).is_file()), None)
            if file is None:
                raise ValueError(f"{folder} is not a folder with {' or '.join(_MODEL_FILES)}")
            # The folder may move, or come to hold another model.
            with (folder / file).open("rb") as weights:
                self.id = hashlib.file_digest(weights, "sha256").hexdigest()[:32]
            name = _register(f"{self.id}/{file}", self.id, file)
            self._model = TextEmbedding(name, specific_model_path=str(folder), **options)
        else:
            self.id = named.lower()
            name = _register(named, named, _MODEL_FILES[0])
            self._model = TextEmbedding(name, local_files_only=not may_download, **options)
        self.dimensions = len(self._of_passage("A model that cannot run should fail now."))

    def _of_passage(self, text: str) -> Vector:
        return np.asarray(next(iter(self._model.passage_embed([text[:_CHARACTERS_READ]]))), np.float32)

    def _of_question(self, text: str) -> Vector:
        half = _CHARACTERS_READ // 2
        ends = text if len(text) <= _CHARACTERS_READ else f"{text[:half]} {text[-half:]}"
        return np.asarray(next(iter(self._model.query_embed(ends))), np.float32)

    def of_unit(self, text: Mapping[str, Any]) -> bytes:
        insight = text["insight"]
        whole = f"{insight['summary']}\n{insight['detail']}\n{insight['action']}"
        return _quantised(self._of_passage(insight["summary"]) + 2 * self._of_passage(whole))

    def of_query(self, query: Query) -> bytes:
        vector = self._of_question(query.text)
        if query.domains:
            vector = vector + self._of_question(" ".join([query.text, *query.domains]))
        return _quantised(vector)


class Matrix:
    """A row for each slot."""

    def __init__(self, dimensions: int) -> None:
        self.held = BitMap()
        self._rows: Vector = np.zeros((0, dimensions), np.float32)
        self._lengths: Vector = np.zeros(0, np.float32)

    def put(self, slot: int, vector: bytes) -> None:
        if (missing := slot + 1 - len(self._rows)) > 0:
            more = missing + slot // 4
            self._rows = np.pad(self._rows, ((0, more), (0, 0)))
            self._lengths = np.pad(self._lengths, (0, more))
        row = self._rows[slot]
        row[:] = np.frombuffer(vector, np.int8)
        self._lengths[slot] = np.sqrt(row @ row) or 1
        self.held.add(slot)

    def cosines(self, vector: bytes, among: BitMap, count: int, also: BitMap) -> dict[int, float]:
        """Of the `count` nearest in `among`, and of those in `also`."""
        asked = np.frombuffer(vector, np.int8).astype(np.float32)
        slots = np.asarray(among.to_array(), np.intp)
        rows, lengths = self._rows, self._lengths
        cosines = (rows @ asked)[slots] / lengths[slots] / (np.sqrt(asked @ asked) or 1)
        least = np.partition(cosines, -count)[-count] if len(slots) > count else -np.inf
        kept = (cosines >= least) | np.isin(slots, also.to_array())
        return dict(zip(slots[kept].tolist(), cosines[kept].tolist(), strict=True))
