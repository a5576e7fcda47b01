"""The readers of named sets of text and speech."""

import json
import wave

import numpy as np
import pytest
import soundfile

import msjax.dataset as ds

SAMPLES = np.array([0, 32767, -16384, 7], np.int16)
WAVEFORM = [(SAMPLES / np.float32(32767)).tolist()]
TALK = "2016-01/texts/de/en/de-en/"
SQUAD = {"data": [{"paragraphs": [{"context": "c", "qas": [{"question": "q", "answers": []}]}]}]}
CASES = [
    (ds.AGNewsDataset, {"usage": "test"}, {"test.csv": '"3","a, b","c"\n'}, [["3", "a, b", "c"]]),
    (ds.YelpReviewDataset, {}, {"train.csv": "1,a\n", "test.csv": "2,b\n"}, [["1", "a"], ["2", "b"]]),
    (ds.PennTreebankDataset, {"usage": "valid"}, {"ptb.valid.txt": " a \n\nb\n"}, [[" a "], ["b"]]),
    (ds.EnWik9Dataset, {}, {"enwik9": "a\n\nb\n"}, [["a"], [""], ["b"]]),
    (ds.SST2Dataset, {"usage": "dev"}, {"dev.tsv": 'sentence\tlabel\n" fine\t1\n'}, [['" fine', "1"]]),
    (
        ds.CoNLL2000Dataset,
        {"usage": "test"},
        {"test.txt": "a N B\nb V I\n \n\nc N O"},
        [[["a", "b"], ["N", "V"], ["B", "I"]], [["c"], ["N"], ["O"]]],
    ),
    (ds.UDPOSDataset, {"usage": "valid"}, {"en-ud-tag.v2.dev.txt": "a b\tX\tY\n"}, [[["a b"], ["X"], ["Y"]]]),
    (ds.SQuADDataset, {"usage": "dev"}, {"dev-v2.0.json": json.dumps(SQUAD)}, [["c", "q", [""], [2**32 - 1]]]),
    (
        ds.Multi30kDataset,
        {"usage": "valid", "language_pair": ["de", "en"]},
        {"validation/val.en": "yes\n\n", "validation/val.de": "ja\n"},
        [["ja", "yes"]],
    ),
    (
        ds.IWSLT2016Dataset,
        {"usage": "train"},
        {TALK + "train.tags.de-en.de": "<url>u</url>\n ja\n", TALK + "train.tags.de-en.en": "yes\n"},
        [["ja", "yes"]],
    ),
    (
        ds.IWSLT2016Dataset,
        {"usage": "test"},
        {f"{TALK}IWSLT16.TED.tst2014.de-en.{x}.xml": f"<doc><seg> {x} </seg></doc>" for x in ("de", "en")},
        [["de", "en"]],
    ),
    (
        ds.IMDBDataset,
        {"usage": "test"},
        {"test/pos/1.txt": "good\n", "test/neg/1.txt": "bad\nworse", "test/neg/.DS_Store": ""},
        [["good", 1], ["bad\nworse", 0]],
    ),
    (ds.YesNoDataset, {}, {"0_1_1.wav": None}, [[WAVEFORM, 8000, [0, 1, 1]]]),
    (ds.GTZANDataset, {}, {"jazz/jazz.1.wav": None}, [[WAVEFORM, 8000, "jazz"]]),
    (ds.LJSpeechDataset, {}, {"metadata.csv": 'x|"2|two\n', "wavs/x.wav": None}, [[WAVEFORM, 8000, '"2', "two"]]),
    (
        ds.CMUArcticDataset,
        {},
        {"cmu_us_aew_arctic/etc/txt.done.data": '( arctic_a1 "Hi." )\n', "cmu_us_aew_arctic/wav/arctic_a1.wav": None},
        [[WAVEFORM, 8000, "Hi.", "a1"]],
    ),
    (
        ds.LibriTTSDataset,
        {},
        {"dev-clean/1/2/1_2.trans.tsv": "1_2_0_0\t3\tthree\n", "dev-clean/1/2/1_2_0_0.wav": None},
        [[WAVEFORM, 8000, "3", "three", 1, 2, "1_2_0_0"]],
    ),
    (
        ds.SpeechCommandsDataset,
        {"usage": "train"},
        {
            "go/a_nohash_0.wav": None,
            "go/b_nohash_1.wav": None,
            "testing_list.txt": "go/a_nohash_0.wav\n",
            "validation_list.txt": "",
        },
        [[WAVEFORM, 8000, "go", "b", 1]],
    ),
]


def write(root, files, start="", end="\n"):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            with wave.open(str(root / name), "wb") as file:
                file.setparams((1, 2, 8000, 0, "NONE", ""))
                file.writeframes(SAMPLES.tobytes())
        else:
            (root / name).write_bytes((start + text.replace("\n", end)).encode())
    return root


def rows(dataset):
    found = [[x.tolist() for x in row] for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)]
    assert len(found) == len(dataset)
    return found


@pytest.mark.parametrize("saved", [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(("reader", "options", "files", "expected"), CASES)
def test_layouts(tmp_path, reader, options, files, expected, saved):
    assert rows(reader(write(tmp_path, files, *saved), shuffle=False, **options)) == expected


def test_clue(tmp_path):
    entry = {
        "target": {"span1_index": 1, "span2_index": 2, "span1_text": "他", "span2_text": "b"},
        "idx": 0,
        "text": "t",
    }
    path = write(tmp_path, {"a.json": json.dumps(entry) + "\n\n"}) / "a.json"
    assert rows(ds.CLUEDataset(path, "WSC", "test")) == [[0, 1, "他", 2, "b", "t"]]
    with pytest.raises(RuntimeError, match=r"a\.json, line 1.*lacks 'label'"):
        rows(ds.CLUEDataset(path, "WSC"))


def test_tedlium_gives_the_stretch_of_each_line(tmp_path):
    write(tmp_path, {"data/stm/t.stm": "t 1 ann 0.25 0.75 <o> a b\n", "data/sph/t.sph": ""})
    soundfile.write(tmp_path / "data/sph/t.sph", SAMPLES, 4, "PCM_16", format="NIST")
    assert rows(ds.TedliumDataset(tmp_path, "release3")) == [[[WAVEFORM[0][1:3]], 4, "a b", "t", "ann", "<o>"]]


@pytest.mark.parametrize(
    ("reader", "options", "files", "message"),
    [
        (
            ds.Multi30kDataset,
            {"usage": "valid"},
            {"validation/val.en": "a\nb", "validation/val.de": "a"},
            "more sentences",
        ),
        (ds.CoNLL2000Dataset, {"usage": "test"}, {"test.txt": "a N B\nb V"}, r"test\.txt, line 2"),
        (ds.AGNewsDataset, {}, {"test.csv": "1,a,b"}, r"train\.csv is missing"),
        (ds.AGNewsDataset, {"usage": "test"}, {"test.csv": "Class,Title,Text\n1,a,b"}, "Remove the header"),
        (ds.YesNoDataset, {}, {"0_1.wav": "no sound"}, r"0_1\.wav"),
    ],
)
def test_faults_are_named(tmp_path, reader, options, files, message):
    with pytest.raises(RuntimeError, match=message):
        rows(reader(write(tmp_path, files), **options))


@pytest.mark.parametrize("text", ["label\tsentence\n1\tfine\n", "fine\t1\nbad\t0\n", ""])
def test_sst2_needs_its_header(tmp_path, text):
    with pytest.raises(RuntimeError, match=r"dev\.tsv: its first line is not the header"):
        rows(ds.SST2Dataset(write(tmp_path, {"dev.tsv": text}, "", "\n"), "dev"))
