"""SentencePiece: training a model of subwords, and splitting text with it."""

from __future__ import annotations

import enum
import io
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from msjax.base.checks import check_int, check_number, check_type
from msjax.dataset.base import Dataset
from msjax.dataset.extras import require
from msjax.dataset.named.files import check_file
from msjax.dataset.rows import column_names
from msjax.dataset.text.strings import texts
from msjax.dataset.text_sources import text_lines
from msjax.dataset.transforms.base import BadInput, BuiltIn


class SentencePieceModel(enum.IntEnum):
    """The ways to find subwords."""

    UNIGRAM = 0
    BPE = 1
    CHAR = 2
    WORD = 3


class SPieceTokenizerOutType(enum.IntEnum):
    """Whether pieces come as text or as ids."""

    STRING = 0
    INT = 1


class SPieceTokenizerLoadType(enum.IntEnum):
    """Where a model comes from."""

    FILE = 0
    MODEL = 1


class SentencePieceVocab:
    """A trained model. `params` are further options of SentencePiece's trainer."""

    def __init__(self) -> None:
        self._model = b""

    @classmethod
    def _trained(
        cls, sentences: Iterable[str], size: int, coverage: float, kind: SentencePieceModel, params: dict[str, Any]
    ) -> SentencePieceVocab:
        vocab, model = cls(), io.BytesIO()
        options = {
            key: value
            for key, value in check_type("params", params, dict).items()
            if key not in ("input", "model_prefix")
        }
        options |= {
            "vocab_size": check_int("vocab_size", size, 1),
            "character_coverage": check_number("character_coverage", coverage, 0.98, 1),
            "model_type": check_type("model_type", kind, SentencePieceModel).name.lower(),
            "minloglevel": 1,
        }
        require("sentencepiece", "text").SentencePieceTrainer.train(
            sentence_iterator=iter(sentences), model_writer=model, **options
        )
        vocab._model = model.getvalue()
        return vocab

    @classmethod
    def from_file(
        cls,
        file_path: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, Any],
    ) -> SentencePieceVocab:
        """Train on the lines of UTF-8 files."""
        paths = [check_file("file_path", path) for path in check_type("file_path", file_path, list)]
        lines = (line for path in paths for line in text_lines(path))
        return cls._trained(lines, vocab_size, character_coverage, model_type, params)

    @classmethod
    def from_dataset(
        cls,
        dataset: Dataset,
        col_names: list[str],
        vocab_size: int,
        character_coverage: float,
        model_type: SentencePieceModel,
        params: dict[str, Any],
    ) -> SentencePieceVocab:
        """Train on the strings in a dataset's columns."""
        names = column_names("col_names", col_names or check_type("dataset", dataset, Dataset).get_col_names())
        rows = check_type("dataset", dataset, Dataset).create_tuple_iterator(names, num_epochs=1, output_numpy=True)
        sentences = (text for row in rows for column in row for text in texts(column))
        return cls._trained(sentences, vocab_size, character_coverage, model_type, params)

    @classmethod
    def save_model(cls, vocab: SentencePieceVocab, path: str | os.PathLike[str], filename: str) -> None:
        """Write the model as `filename` in the folder `path`."""
        model, target = check_type("vocab", vocab, SentencePieceVocab)._model, Path(path, filename)
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:  # an earlier file stays whole until the end
            draft = Path(folder, "model")
            draft.touch(0o600)
            draft.write_bytes(model)
            draft.replace(target)


class SentencePieceTokenizer(BuiltIn):
    """Split one string by `mode`, which is a `SentencePieceVocab` or the path of a model."""

    def __init__(self, mode: SentencePieceVocab | str | os.PathLike[str], out_type: SPieceTokenizerOutType) -> None:
        self.mode, self.out_type = mode, check_type("out_type", out_type, SPieceTokenizerOutType)
        model = mode._model if isinstance(mode, SentencePieceVocab) else Path(check_file("mode", mode)).read_bytes()
        self._processor = require("sentencepiece", "text").SentencePieceProcessor()
        try:
            self._processor.LoadFromSerializedProto(model)
        except (RuntimeError, ValueError) as error:
            raise self._failure(f"{mode} is not a whole SentencePiece model.") from error

    def _apply(self, array: np.ndarray) -> np.ndarray:
        if array.ndim:
            raise BadInput(f"the input must be one string, but has shape {array.shape}.")
        if self.out_type is SPieceTokenizerOutType.INT:
            return np.array(self._processor.encode(texts(array)[0]), np.int32)
        return np.array(self._processor.encode(texts(array)[0], out_type=str), str)
