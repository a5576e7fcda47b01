"""Collections of text: classified, tagged, translated and plain."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from msjax.base.checks import check_choice, check_type
from msjax.base.errors import bad_value
from msjax.dataset.image_sources import Folder, check_folder
from msjax.dataset.named.files import blame, check_usage, fields, files, load_json, parsed_lines, reading
from msjax.dataset.named.listing import Entries, ListedDataset
from msjax.dataset.rows import PipelineError, Row
from msjax.dataset.samplers import Shuffle
from msjax.dataset.text_sources import CSVDataset, Files, StreamedSource, text_lines

_CLUE = {  # the columns that every part has, those of "train" and "eval", and those of "test"
    "AFQMC": ("sentence1 sentence2", "label", "id"),
    "CMNLI": ("sentence1 sentence2", "label", "id"),
    "CSL": ("abst id keyword", "label", ""),
    "IFLYTEK": ("sentence", "label label_des", "id"),
    "TNEWS": ("keywords sentence", "label label_desc", "id"),
    "WSC": ("idx span1_index span1_text span2_index span2_text text", "label", ""),
}
_TALK_TAGS = (
    "<url",
    "<keywords",
    "<talkid",
    "<description",
    "<reviewer",
    "<translator",
    "<title",
    "<speaker",
    "<doc",
    "</doc",
)


def _existing(folder: Folder, names: Iterable[str]) -> list[str]:
    paths = [os.path.join(check_folder(folder), name) for name in names]
    if absent := [path for path in paths if not os.path.isfile(path)]:
        raise PipelineError(f"{absent[0]} is missing. Check 'dataset_dir', or ask for another 'usage'.")
    return paths


class Corpus(StreamedSource):
    """A file for each part. By default, a row is a line that is not empty."""

    column_names = ["text"]  # noqa: RUF012
    _names: dict[str, str]
    _by_name = True  # whether MindSpore reads the files in the order of their names, or in that of `_names`

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        paths = _existing(dataset_dir, [self._names[part] for part in check_usage(usage, *self._names)])
        super().__init__(paths, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)
        self.dataset_dir, self.usage = os.fspath(dataset_dir), usage or "all"
        self.dataset_files = sorted(paths) if self._by_name else paths

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        return ([line] for line in text_lines(path) if line)

    def _parsed(self, record: Sequence[Any]) -> Row:
        return [np.array(value) for value in record]


class _WorkersLast(Corpus):
    """The readers that MindSpore gives `num_parallel_workers` after the shards."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)


class PennTreebankDataset(Corpus):
    """The lines of the Penn Treebank."""

    _names = {part: f"ptb.{part}.txt" for part in ("train", "test", "valid")}  # noqa: RUF012


class WikiTextDataset(Corpus):
    """The lines of WikiText-2 or WikiText-103."""

    _names = {part: f"wiki.{part}.tokens" for part in ("train", "test", "valid")}  # noqa: RUF012


class EnWik9Dataset(Corpus):
    """The lines of enwik9, the empty ones too."""

    _names = {"train": "enwik9"}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = True,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_dir, None, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        return ([line] for line in text_lines(path))


class _Table(Corpus):
    """train.csv and test.csv, with no header. Every column is text."""

    _names = {"train": "train.csv", "test": "test.csv"}  # noqa: RUF012

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        table = CSVDataset(path, column_names=self.column_names)._records(path)
        records = (cells for _, _, cells in table if any(cells))
        first = list(itertools.islice(records, 2))
        if [cells[0].strip().isdecimal() for cells in first] == [False, True]:
            raise PipelineError(f"{path} begins with {first[0]!r:.80}, which has no class number. Remove the header.")
        return itertools.chain(first, records)


class AGNewsDataset(_Table):
    """AG's news topics."""

    column_names = ["index", "title", "description"]  # noqa: RUF012


class AmazonReviewDataset(_Table):
    """Amazon's reviews, full or by polarity."""

    column_names = ["label", "title", "content"]  # noqa: RUF012


class DBpediaDataset(_Table):
    """DBpedia's 14 classes of article."""

    column_names = ["class", "title", "content"]  # noqa: RUF012


class YahooAnswersDataset(_Table):
    """The topics of Yahoo! Answers."""

    column_names = ["class", "title", "content", "answer"]  # noqa: RUF012


class SogouNewsDataset(_WorkersLast, _Table):
    """Sogou's news topics."""

    column_names = ["index", "title", "content"]  # noqa: RUF012
    _by_name = False


class YelpReviewDataset(_WorkersLast, _Table):
    """Yelp's reviews, full or by polarity."""

    column_names = ["label", "text"]  # noqa: RUF012
    _by_name = False


class SST2Dataset(Corpus):
    """SST-2, as GLUE has it. "test" has no `label`."""

    _names = {part: f"{part}.tsv" for part in ("train", "test", "dev")}  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(
            dataset_dir,
            check_choice("usage", usage or "train", self._names),
            num_samples,
            num_parallel_workers,
            shuffle,
            num_shards,
            shard_id,
            cache,
        )
        self.column_names = ["sentence"] if usage == "test" else ["sentence", "label"]

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        pairs = parsed_lines(path, partial(fields, count=2, mark="\t"))
        header = ["index", "sentence"] if self.usage == "test" else ["sentence", "label"]
        if [name.strip().lower() for name in next(pairs, ())] != header:
            raise blame(path, ValueError(f"its first line is not the header {header}"))
        return (pair[1:] for pair in pairs) if self.usage == "test" else pairs


class _Tagged(_WorkersLast):
    """A line for each word and its two tags, and a blank line after each sentence."""

    _mark: str | None = None

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        for filled, lines in itertools.groupby(enumerate(text_lines(path), 1), lambda item: bool(item[1].strip())):
            if filled:
                words = []
                for number, line in lines:
                    words.append(line.strip().split(self._mark)[:3])
                    if len(words[-1]) < 3:
                        raise PipelineError(
                            f"{path}, line {number}: {line!r:.80} needs a word and two tags, "
                            f"parted by {self._mark or ' '!r}."
                        )
                yield list(zip(*words, strict=True))


class CoNLL2000Dataset(_Tagged):
    """CoNLL-2000's chunking task: a row is a sentence."""

    column_names = ["word", "pos_tag", "chunk_tag"]  # noqa: RUF012
    _names = {"train": "train.txt", "test": "test.txt"}  # noqa: RUF012


class UDPOSDataset(_Tagged):
    """The parts of speech of Universal Dependencies in English: a row is a sentence."""

    column_names = ["word", "universal", "stanford"]  # noqa: RUF012
    _names = {p: f"en-ud-tag.v2.{p.replace('valid', 'dev')}.txt" for p in ("train", "test", "valid")}  # noqa: RUF012
    _mark = "\t"


class SQuADDataset(Corpus):
    """SQuAD 1.1 or 2.0: a row is a question. With no answer, `text` is [""] and `answer_start` the largest uint32."""

    column_names = ["context", "question", "text", "answer_start"]  # noqa: RUF012

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        self.dataset_dir, self.usage, paths = check_folder(dataset_dir), usage or "all", []
        for part in check_usage(usage, "train", "dev"):
            names = [f"{part}-v1.1.json", f"{part}-v2.0.json"]
            paths += _existing(dataset_dir, [n for n in names if os.path.exists(os.path.join(dataset_dir, n))] or names)
        StreamedSource.__init__(self, paths, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)
        self.dataset_files = paths

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        with reading(path):
            for paragraph in (paragraph for article in load_json(path)["data"] for paragraph in article["paragraphs"]):
                for asked in paragraph["qas"]:
                    answers = asked["answers"] or [{"text": "", "answer_start": 2**32 - 1}]
                    starts = np.array([answer["answer_start"] for answer in answers], np.uint32)
                    yield paragraph["context"], asked["question"], [answer["text"] for answer in answers], starts


class _Translations(Corpus):
    """Pairs of files, whose names differ in the language at their end."""

    column_names = ["text", "translation"]  # noqa: RUF012

    def _choose(self, language_pair: Any, default: tuple[str, str], known: str) -> tuple[str, str]:
        pair = check_type("language_pair", default if language_pair is None else language_pair, list, tuple)
        if len(pair) != 2 or pair[0] == pair[1]:
            raise bad_value(f"'language_pair' must be two different languages, but got {pair}.")
        source, target = self.language_pair = [check_choice("language_pair", code, known.split()) for code in pair]
        return source, target

    def _sentences(self, path: str) -> Iterable[str]:
        return text_lines(path)

    def _records(self, path: str) -> Iterator[Sequence[Any]]:
        start, _, end = path.rpartition(f".{self.language_pair[0]}")
        other = f"{start}.{self.language_pair[1]}{end}"
        with reading(f"{path} with {other}"):
            for pair in itertools.zip_longest(self._sentences(path), self._sentences(other)):
                if any(pair):
                    if None in pair:
                        raise ValueError("one has more sentences than the other")
                    yield pair


class Multi30kDataset(_Translations):
    """Multi30k's captions in English and German."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        source, _ = self._choose(language_pair, ("en", "de"), "en de")
        stems = {"train": "training/train", "test": "mmt16_task1_test/test", "valid": "validation/val"}
        self._names = {part: f"{name}.{source}" for part, name in stems.items()}
        shuffle = Shuffle.GLOBAL if shuffle is None else shuffle
        super().__init__(dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)


class _Talks(_Translations):
    _by_name = False

    def _locate(self, root: Folder, archive: str, folder: str, year: int, valid: str, test: str) -> None:
        """Name the files, in the unpacked archive that `root` is or holds."""
        folder = f"{archive}/{folder}" if os.path.isdir(os.path.join(check_folder(root), archive)) else folder
        source, target = self.language_pair
        end = f"{source}-{target}.{source}"
        self._names = {"train": f"{folder}/train.tags.{end}"}
        self._names |= {
            part: f"{folder}/IWSLT{year}.TED.{name}.{end}.xml" for part, name in (("valid", valid), ("test", test))
        }

    def _sentences(self, path: str) -> Iterable[str]:
        from xml.etree import ElementTree

        if path.endswith(".xml"):
            return [(node.text or "").strip() for node in ElementTree.parse(path).iter("seg")]
        return (line for line in map(str.strip, text_lines(path)) if not line.startswith(_TALK_TAGS))


class IWSLT2016Dataset(_Talks):
    """The TED talks of IWSLT 2016, unpacked, between English and one other language."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        valid_set: str | None = None,
        test_set: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
    ) -> None:
        source, target = self._choose(language_pair, ("de", "en"), "en ar de fr cs")
        sets = ("dev2010", *(f"tst{year}" for year in range(2010, 2015)))
        self.valid_set = check_choice("valid_set", valid_set or "tst2013", sets)
        self.test_set = check_choice("test_set", test_set or "tst2014", sets)
        self._locate(
            dataset_dir, "2016-01", f"texts/{source}/{target}/{source}-{target}", 16, self.valid_set, self.test_set
        )
        super().__init__(dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)


class IWSLT2017Dataset(_Talks):
    """The TED talks of IWSLT 2017's multilingual task, unpacked."""

    def __init__(
        self,
        dataset_dir: Folder,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: Any = None,
    ) -> None:
        self._choose(language_pair, ("de", "en"), "de en it nl ro")
        self._locate(
            dataset_dir,
            "2017-01-trnmted",
            "texts/DeEnItNlRo/DeEnItNlRo/DeEnItNlRo-DeEnItNlRo",
            17,
            "dev2010",
            "tst2010",
        )
        super().__init__(dataset_dir, usage, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)


def _clue_column(value: Any) -> np.ndarray:
    if isinstance(value, (int, float)):
        return np.array(value, np.float32 if isinstance(value, float) else np.int32 if value < 0 else np.uint32)
    if not isinstance(value, (str, list)):
        raise ValueError(f"{value!r:.80} is no text, number or list")
    return np.array(value, str)


class CLUEDataset(StreamedSource):
    """The JSON lines of one of CLUE's classification tasks. The columns are the task's keys, in alphabetical order."""

    def __init__(
        self,
        dataset_files: Files,
        task: str = "AFQMC",
        usage: str = "train",
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: Any = None,
    ) -> None:
        super().__init__(dataset_files, num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache)
        self.task, self.usage = (
            check_choice("task", task, _CLUE),
            check_choice("usage", usage, ("train", "test", "eval")),
        )
        always, labelled, unlabelled = _CLUE[task]
        self.column_names = sorted(f"{always} {unlabelled if usage == 'test' else labelled}".split())

    def _entry(self, line: str) -> Row:
        entry = json.loads(line)
        return [
            _clue_column((entry["target"] if name.startswith("span") else entry)[name]) for name in self.column_names
        ]

    def _count(self, path: str) -> int:
        return sum(1 for _ in parsed_lines(path, str))

    def _records(self, path: str) -> Iterator[Row]:
        return parsed_lines(path, self._entry)

    def _parsed(self, record: Row) -> Row:
        return record


def _review(path: str) -> np.ndarray:
    return np.array("\n".join(filter(None, text_lines(path))))


class IMDBDataset(ListedDataset):
    """IMDB's film reviews. `label` is 1 for a positive one."""

    column_names = ["text", "label"]  # noqa: RUF012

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
        self.usage, self._splits = usage or "all", check_usage(usage, "train", "test")

    def num_classes(self) -> int:
        return 2

    def _list(self) -> Entries:
        for part, kind in itertools.product(self._splits, ("pos", "neg")):
            yield from ((partial(_review, path), np.int32(kind == "pos")) for path in files(self._path(part, kind)))
