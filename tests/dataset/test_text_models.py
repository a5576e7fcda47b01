"""The transforms of text that follow patterns, dictionaries, trained models and tables of vectors."""

import pickle
import sys

import numpy as np
import pytest

import msjax.dataset as ds
from msjax.dataset import text


def test_patterns():
    assert text.RegexReplace(r"(\p{Han})(b)", r"$2\$$10")(["北b 京b"]).tolist() == ["b$北0 b$京0"]
    assert text.RegexReplace("a", "", replace_all=False)("aba").tolist() == "ba"
    found = text.RegexTokenizer(r"\p{Han}|\s+", r"\p{Han}", with_offsets=True)("a 北b")
    assert [x.tolist() for x in found] == [["a", "北", "b"], [0, 2, 5], [1, 5, 6]]
    assert text.UnicodeScriptTokenizer()("Hi, 北京の!").tolist() == ["Hi", ",", "北京", "の", "!"]
    with pytest.raises(ValueError, match="no such group"):
        text.RegexReplace("a", "$1")


def test_runs_of_tokens():
    assert text.Ngram([2, 9], ("_", 3), separator="-")(["a", "b"]).tolist() == ["_-a", "a-b", ""]
    assert text.SlidingWindow(2)(np.arange(3)).tolist() == [[0, 1], [1, 2]]


def test_bert_gives_the_same_tokens_with_and_without_offsets():
    vocab, draws = text.Vocab.from_list(["a", "##b", "ab", "北", "!", "[CLS]", "[UNK]"]), np.random.default_rng(0)
    quick, full = (text.BertTokenizer(vocab, lower_case=True, with_offsets=offsets) for offsets in (False, True))
    for _ in range(100):
        line = "".join(draws.choice(["a", "B", "Á", " ", "\t", "\1", "北", "!", "¿", "[CLS]"], 6))
        assert quick(line).tolist() == full(line)[0].tolist()


def test_jieba(tmp_path):
    moves = "-9 0 -9 -9\n0 -9 -9 -1\n-9 0 -9 -9\n0 -9 -9 -1"
    (tmp_path / "hmm").write_text(f"#start\n0 -99 -99 -1\n{moves}\n小:-1\n明:-1\n中:-1\n在:-1,北:-1,京:-1\n", "utf-8")
    (tmp_path / "words").write_text("北京 50 ns\n在 90 p\n小 9 a\n明 9 a\n", "utf-8")
    mixed, plain, model = (text.JiebaTokenizer(tmp_path / "hmm", tmp_path / "words", mode) for mode in text.JiebaMode)
    assert mixed("小明在北京 ab1").tolist() == ["小明", "在", "北京", " ", "ab1"]
    assert model("小明在北京").tolist() == ["小明", "在", "北", "京"]
    assert plain("小明在北京").tolist() == ["小", "明", "在", "北京"]
    plain.add_dict({"明在": 80})
    assert pickle.loads(pickle.dumps(plain))("小明在北京").tolist() == ["小", "明在", "北京"]


def test_sentence_pieces(tmp_path):
    lines = ds.NumpySlicesDataset(["the cat sat", "the hat"] * 5, ["text"])
    vocab = text.SentencePieceVocab.from_dataset(lines, ["text"], 16, 1.0, text.SentencePieceModel.BPE, {})
    text.SentencePieceVocab.save_model(vocab, tmp_path, "m.model")
    pieces = text.SentencePieceTokenizer(vocab, text.SPieceTokenizerOutType.STRING)("the cat").tolist()
    ids = text.SentencePieceTokenizer(tmp_path / "m.model", text.SPieceTokenizerOutType.INT)("the cat")
    assert "".join(pieces) == "▁the▁cat"
    assert len(ids) == len(pieces) < 8
    (tmp_path / "m.model").write_text("no model")
    with pytest.raises(RuntimeError, match=r"m\.model"):
        text.SentencePieceTokenizer(tmp_path / "m.model", text.SPieceTokenizerOutType.INT)


def test_vectors(tmp_path):
    (path := tmp_path / "a.vec").write_bytes(b"3 2\r\nab 1 2 \r\n2gram-ab 3 4\r\n\r\n3gram-ab#END# 5 8\r\n")
    assert text.ToVectors(text.FastText.from_file(path), [7, 7], True)(["AB", "c"]).tolist() == [[1, 2], [7, 7]]
    assert text.ToVectors(text.CharNGram.from_file(path))("ab").tolist() == [4, 6]
    path.write_text("a 1 2\nb 3")
    with pytest.raises(RuntimeError, match=r"a\.vec, line 2"):
        text.Vectors.from_file(path)


def test_a_missing_package_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "regex", None)
    with pytest.raises(ModuleNotFoundError, match=r"msjax\[text\]"):
        text.RegexTokenizer(" ")
