"""Recordings. Each row begins with `waveform`, float32 of shape (channels, time), and `sample_rate`."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from msjax.base.checks import check_choice
from msjax.base.errors import unsupported
from msjax.dataset.extras import require
from msjax.dataset.image_sources import Folder
from msjax.dataset.named.files import check_usage, fields, files, folders, parsed_lines, reading, stem
from msjax.dataset.named.listing import Entries, ListedDataset
from msjax.dataset.rows import FileRow, Row

_SPEAKERS = (
    "aew",
    "ahw",
    "aup",
    "awb",
    "axb",
    "bdl",
    "clb",
    "eey",
    "fem",
    "gka",
    "jmk",
    "ksp",
    "ljm",
    "lnh",
    "rms",
    "rxr",
    "slp",
    "slt",
)
_GENRES = ("blues", "classical", "country", "disco", "hiphop", "jazz", "metal", "pop", "reggae", "rock")
_LIBRI = ("dev-clean", "dev-other", "test-clean", "test-other", "train-clean-100", "train-clean-360", "train-other-500")


def _sound(path: str, start: float = 0, stop: float | None = None) -> tuple[np.ndarray, int]:
    """Read a file between two times in seconds. As in MindSpore, the largest 16-bit sample is 1."""
    soundfile = require("soundfile", "audio")
    with reading(path):
        os.stat(path)  # the library's own message does not tell a missing file from a locked one
        try:
            with soundfile.SoundFile(path) as file:
                first, rate = int(start * file.samplerate), file.samplerate
                file.seek(first)
                count = -1 if stop is None else max(int(stop * rate) - first, 0)
                if file.subtype == "PCM_16":
                    return file.read(count, "int16", always_2d=True).T / np.float32(32767), rate
                return file.read(count, "float32", always_2d=True).T, rate
        except soundfile.SoundFileError as error:
            raise ValueError(error) from error


class _Recordings(ListedDataset):
    """An entry begins with the arguments of `_sound`, which make two columns."""

    _rate_type: type = np.int32

    def _labels(self, column: str) -> np.ndarray:
        if column not in self.column_names[2:]:
            return super(ListedDataset, self)._labels(column)
        return np.array([entry[self.column_names.index(column) - 1] for entry in self._entries])

    def _row(self, index: int) -> Row:
        clip, *others = self._entries[index]
        waveform, rate = _sound(*clip)
        row = FileRow([waveform, np.array(rate, self._rate_type), *map(np.array, others)])
        row.path = clip[0]
        return row


def _prompt(line: str) -> tuple[str, str]:
    found = re.fullmatch(r'\(\s*(\S+)\s+"(.*)"\s*\)', line.strip())
    if found is None:
        raise ValueError('it must be like ( arctic_a0001 "Some text." )')
    return found[1], found[2]


class CMUArcticDataset(_Recordings):
    """One speaker of CMU Arctic, by default "aew"."""

    column_names = ["waveform", "sample_rate", "transcript", "utterance_id"]  # noqa: RUF012
    _rate_type = np.uint32

    def __init__(
        self,
        dataset_dir: Folder,
        name: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.name = check_choice("name", name or "aew", _SPEAKERS)

    def _list(self) -> Entries:
        folder = f"cmu_us_{self.name}_arctic"
        for name, text in parsed_lines(self._path(folder, "etc", "txt.done.data"), _prompt):
            yield [self._path(folder, "wav", f"{name}.wav")], text, name.rpartition("_")[2]


class GTZANDataset(_Recordings):
    """GTZAN's music, with the genre as `label`."""

    column_names = ["waveform", "sample_rate", "label"]  # noqa: RUF012
    _rate_type = np.uint32

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        if len(check_usage(usage, "train", "valid", "test")) == 1:
            raise unsupported(f"usage={usage!r}, which the files do not define")

    def _list(self) -> Entries:
        genres = [genre for genre in _GENRES if os.path.isdir(self._path(genre))]
        return [([path], genre) for genre in genres for path in files(self._path(genre), ".wav")]


class LibriTTSDataset(_Recordings):
    """LibriTTS. "all" is each part that is there."""

    column_names = [  # noqa: RUF012
        "waveform",
        "sample_rate",
        "original_text",
        "normalized_text",
        "speaker_id",
        "chapter_id",
        "utterance_id",
    ]
    _rate_type = np.uint32

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.usage, self._splits = usage or "all", check_usage(usage, *_LIBRI)

    @staticmethod
    def _utterance(line: str) -> tuple[Any, ...]:
        name, original, normalized = fields(line, 3, "\t")
        speaker, chapter, _, _ = fields(name, 4, "_")
        return original, normalized, np.uint32(speaker), np.uint32(chapter), name

    def _list(self) -> Entries:
        parts = filter(os.path.isdir, map(self._path, self._splits))
        for chapter in (chapter for part in parts for speaker in folders(part) for chapter in folders(speaker)):
            for path in files(chapter, ".trans.tsv"):
                for columns in parsed_lines(path, self._utterance):
                    yield [os.path.join(chapter, f"{columns[-1]}.wav")], *columns


class LJSpeechDataset(_Recordings):
    """LJ Speech: the clips of metadata.csv."""

    column_names = ["waveform", "sample_rate", "transcription", "normalized_transcription"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)

    def _list(self) -> Entries:
        for name, *texts in parsed_lines(self._path("metadata.csv"), lambda line: fields(line, 3, "|")):
            yield [self._path("wavs", f"{name}.wav")], *texts


class SpeechCommandsDataset(_Recordings):
    """Speech Commands. "train" is what the lists for testing and validation leave."""

    column_names = ["waveform", "sample_rate", "label", "speaker_id", "utterance_number"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.usage = check_choice("usage", usage or "all", ("train", "test", "valid", "all"))

    def _part(self, usage: str) -> set[str]:
        if usage == "train":
            return self._part("all") - self._part("test") - self._part("valid")
        if usage == "all":
            words = [path for path in folders(self.dataset_dir) if not path.endswith("_background_noise_")]
            return {path for word in words for path in files(word, ".wav")}
        listed = self._path("testing_list.txt" if usage == "test" else "validation_list.txt")
        return set(parsed_lines(listed, lambda line: self._path(*line.strip().split("/"))))

    def _list(self) -> Entries:
        for path in sorted(self._part(self.usage)):
            with reading(path):
                speaker, number = fields(stem(path), 2, "_nohash_")
                yield [path], os.path.basename(os.path.dirname(path)), speaker, np.int32(number)


class TedliumDataset(_Recordings):
    """TED-LIUM: a row for each line of a transcript, with its stretch of the talk."""

    column_names = ["waveform", "sample_rate", "transcript", "talk_id", "speaker_id", "identifier"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        release: str,
        usage: str | None = None,
        extensions: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)
        self.release = check_choice("release", release, ("release1", "release2", "release3"))
        self.extensions = check_choice("extensions", extensions or ".sph", (".sph",))
        self.usage = usage or "all"
        self._splits = check_usage(usage, *(() if release == "release3" else ("dev", "test", "train"))) or ["data"]

    def _list(self) -> Entries:
        for part in self._splits:

            def parse(line: str, part: str = part) -> tuple[Any, ...]:
                talk, _, speaker, start, stop, identifier, text = line.split(None, 6)
                clip = self._path(part, "sph", talk + self.extensions), float(start), float(stop)
                return clip, text, talk, speaker, identifier

            for path in files(self._path(part, "stm"), ".stm"):
                yield from parsed_lines(path, parse)


class YesNoDataset(_Recordings):
    """Recordings of eight times yes or no, with the ones and zeros of each file's name as `label`."""

    column_names = ["waveform", "sample_rate", "label"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Any = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, num_parallel_workers, sampler, num_samples, shuffle, num_shards, shard_id, cache)

    def _list(self) -> Entries:
        for path in files(self.dataset_dir, ".wav"):
            with reading(path):
                yield [path], np.array(stem(path).split("_"), np.int32)
