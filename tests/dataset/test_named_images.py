"""The readers of named image sets, on small folders in each layout."""

import io
import json
import pickle
import struct

import numpy as np
import pytest
import scipy.io
from PIL import Image

import msjax.dataset as ds
from msjax.dataset import vision


@pytest.fixture
def put(tmp_path):
    """Write files. One given as a name alone holds that name, so that a row shows which file was read."""

    def write(*names):
        for name in names:
            name, data = (name, name) if isinstance(name, str) else name
            if isinstance(data, dict) and name.endswith(".mat"):
                scipy.io.savemat(buffer := io.BytesIO(), data)
                data = buffer.getvalue()
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            data = json.dumps(data) if isinstance(data, dict) else data
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path

    return write


def rows(dataset):
    found = [
        [x.tobytes().decode() if x.dtype == np.uint8 and x.ndim == 1 else x.tolist() for x in row]
        for row in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True)
    ]
    assert len(found) == len(dataset)
    return found


COCO = {
    "images": [{"id": 9, "file_name": "b.jpg"}, {"id": 2, "file_name": "bare.jpg"}, {"id": 5, "file_name": "a.jpg"}],
    "categories": [{"id": 3, "name": "cat", "isthing": 1}, {"id": 7, "name": "sky", "isthing": 0}],
    "annotations": [
        {
            "image_id": image,
            "bbox": [n, 2, 3, 4],
            "category_id": kind,
            "iscrowd": crowd,
            "segmentation": outline,
            "caption": f"c{n}",
            "keypoints": [n, 1, 2],
            "num_keypoints": 1,
            "segments_info": [{"bbox": [n, 0, 1, 1], "category_id": kind, "iscrowd": 0, "area": 6}],
        }
        for n, (image, kind, crowd, outline) in enumerate(
            [(5, 3, 0, [[1, 2, 3, 4]]), (9, 7, 0, [[5, 6]]), (5, 7, 1, {"counts": [8]})]
        )
    ],
}


@pytest.mark.parametrize(
    ("task", "last"),
    [
        ("Detection", [[[0, 2, 3, 4], [2, 2, 3, 4]], [[3], [7]], [[0], [1]]]),
        ("Stuff", [[[1, 2, 3, 4], [8, -1, -1, -1]], [[0], [1]]]),
        ("Keypoint", [[[0, 1, 2], [2, 1, 2]], [[1], [1]]]),
        ("Panoptic", [[[0, 0, 1, 1], [2, 0, 1, 1]], [[3], [7]], [[0], [0]], [[6], [6]]]),
        ("Captioning", [[["c0"], ["c2"]]]),
    ],
)
def test_coco(put, task, last):
    root = put("a.jpg", "b.jpg", ("notes.json", COCO))
    first, second = rows(ds.CocoDataset(root, root / "notes.json", task, shuffle=False))
    assert (first[0], second) == ("b.jpg", ["a.jpg", *last])


def test_coco_decodes_and_hides_its_metadata_until_renamed(put):
    jpeg = vision.encode_jpeg(np.zeros((4, 6, 3), np.uint8)).tobytes()
    root = put(("a.jpg", jpeg), ("b.jpg", jpeg), ("notes.json", COCO))
    coco = ds.CocoDataset(root, root / "notes.json", decode=True, shuffle=False, extra_metadata=True)
    assert [x.shape for x in next(iter(coco))] == [(4, 6, 3), (1, 4), (1, 1), (1, 1)]
    assert coco.output_types()[:3] == [np.uint8, np.float32, np.uint32]
    assert [row[-1] for row in rows(pickle.loads(pickle.dumps(coco)).rename("_meta-filename", "name"))] == ["b", "a"]
    assert coco.get_class_indexing() == {"cat": [3], "sky": [7]}


@pytest.mark.parametrize(
    ("notes", "message"),
    [
        (json.dumps(COCO)[:-9], r"notes\.json: .*line 1"),
        ("[1]", r"notes\.json"),
        ({**COCO, "categories": []}, "category_id"),
        (json.dumps(COCO).replace("[0, 2, 3, 4]", "[null, 2, 3, 4]"), "finite"),
        ({**COCO, "images": []}, "image_id 5"),
        ({"images": [], "categories": []}, "lacks 'annotations'"),
        (COCO, r"b\.jpg.*No such file"),
    ],
)
def test_coco_names_the_file_at_fault(put, notes, message):
    root = put(("notes.json", notes))
    with pytest.raises(RuntimeError, match=message):
        rows(ds.CocoDataset(root, root / "notes.json", shuffle=False))


def test_voc(put):
    def xml(*names):
        box = "<bndbox><xmin>0</xmin><ymin>2</ymin><xmax>4.5</xmax><ymax>8</ymax></bndbox><truncated>1</truncated>"
        return f"<annotation>{''.join(f'<object><name>{name}</name>{box}</object>' for name in names)}</annotation>"

    root = put(
        "JPEGImages/1.jpg",
        "JPEGImages/2.jpg",
        "SegmentationClass/2.png",
        ("Annotations/1.xml", xml("dog", "cat")),
        ("Annotations/2.xml", xml("dog")),
        ("ImageSets/Main/train.txt", "\ufeff1 \r\n\r\n2\r\n"),
        ("ImageSets/Segmentation/val.txt", "2"),
    )
    assert rows(ds.VOCDataset(root, usage="val")) == [["JPEGImages/2.jpg", "SegmentationClass/2.png"]]
    found = rows(ds.VOCDataset(root, "Detection", shuffle=False))
    assert found[0][2] == [[1], [0]]
    assert found[1] == ["JPEGImages/2.jpg", [[0, 2, 4.5, 6]], [[1]], [[0]], [[1]]]
    assert [row[2] for row in rows(ds.VOCDataset(root, "Detection", class_indexing={"cat": 5}))] == [[[5]]]
    put(("Annotations/2.xml", xml("dog")[:-5]))
    with pytest.raises(RuntimeError, match=r"2\.xml"):
        len(ds.VOCDataset(root, "Detection"))


def test_manifest(put, monkeypatch):
    lines = [
        {"source": source, "usage": usage, "annotation": [{"name": name} for name in names]}
        for source, usage, names in [("a", "TRAIN", "yx"), ("b", "train", "y"), ("c", "eval", "z")]
    ]
    monkeypatch.chdir(put("a", "b", ("m", "\n".join(map(json.dumps, lines)))))
    assert rows(ds.ManifestDataset("m", shuffle=False)) == [["a", [1, 0]], ["b", 1]]
    assert rows(ds.ManifestDataset("m", class_indexing={"x": 4})) == [["a", 4]]
    assert ds.ManifestDataset("m").num_classes() == 2


def test_celeba_finds_parts_by_name_and_refuses_a_short_line(put):
    root = put(
        "1.jpg",
        "2.jpg",
        ("list_attr_celeba.txt", "2\nA B\n1.jpg -1  1\n2.jpg  1 -1\n"),
        ("list_eval_partition.txt", "2.jpg 0\n1.jpg 2\n"),
    )
    assert rows(ds.CelebADataset(root, usage="test")) == [["1.jpg", [0, 1]]]
    put(("list_attr_celeba.txt", "2\nA B\n1.jpg -1 1\n2.jpg 1"))
    with pytest.raises(RuntimeError, match=r"celeba\.txt, line 4"):
        len(ds.CelebADataset(root))


CITY, FACE = "leftImg8bit/val/ulm/u_1_leftImg8bit.png", "lfw_funneled/{0}/{0}_000{1}.jpg".format
KITTI = "data_object_image_2/training/image_2/000000.png"
LAYOUTS = [
    (ds.CityscapesDataset, {"usage": "val", "task": "semantic"}, [], [CITY, "gtFine/val/ulm/u_1_gtFine_labelIds.png"]),
    (
        ds.CityscapesDataset,
        {"usage": "val", "task": "polygon"},
        [("gtFine/val/ulm/u_1_gtFine_polygons.json", {"b": 1, "a": 2})],
        [CITY, '{"a":2,"b":1}'],
    ),
    (ds.DIV2KDataset, {"scale": 3}, [], ["DIV2K_train_HR/1.png", "DIV2K_train_LR_bicubic/X3/1x3.png"]),
    (ds.DIV2KDataset, {"scale": 4, "downgrade": "wild"}, [], ["DIV2K_train_HR/1.png", "DIV2K_train_LR_wild/1x4w.png"]),
    (ds.Caltech256Dataset, {}, ["001.a/.DS_Store", "__MACOSX/x.jpg", "002.b/notes.txt"], ["002.b/1.JPG", 1]),
    (
        ds.Caltech101Dataset,
        {"target_type": "all"},
        [
            "101_ObjectCategories/BACKGROUND_Google/image_0001.jpg",
            ("Annotations/Faces_2/annotation_0001.mat", {"obj_contour": [[1.5]]}),
        ],
        ["101_ObjectCategories/Faces/image_0001.jpg", 0, [[1.5]]],
    ),
    (ds.RenderedSST2Dataset, {"usage": "val"}, ["valid/negative/.keep"], ["valid/positive/1.png", 1]),
    (ds.SUN397Dataset, {}, [("ClassName.txt", "/b/bar\n/a/abbey"), "b/bar/.keep"], ["a/abbey/sun_1.jpg", 1]),
    (ds.OmniglotDataset, {"background": False}, [], ["images_evaluation/greek/alpha/1.png", 0]),
    (ds.LSUNDataset, {"usage": "valid"}, ["tower_train/1.jpg"], ["tower_val/1.jpg", 0]),
    (ds.Places365Dataset, {}, [("places365_train_standard.txt", "/a/b/1.jpg 7")], ["data_256_standard/a/b/1.jpg", 7]),
    (ds.Food101Dataset, {"usage": "test"}, [("meta/test.txt", "pie/1")], ["images/pie/1.jpg", "pie"]),
    (
        ds.Flowers102Dataset,
        {"usage": "test"},
        [("imagelabels.mat", {"labels": [[4, 9]]}), ("setid.mat", {"tstid": [[2]]})],
        ["jpg/image_00002.jpg", 8],
    ),
    (
        ds.LFWDataset,
        {"usage": "test"},
        [("lfw-names.txt", "A\t2\nB\t1"), ("peopleDevTest.txt", "1\nB\t1")],
        [FACE("B", 1), 1],
    ),
    (
        ds.LFWDataset,
        {"task": "pairs", "usage": "10fold"},
        [("pairs.txt", "1\t1\nA\t2\tB\t1")],
        [FACE("A", 2), FACE("B", 1), 0],
    ),
    (
        ds.SBDataset,
        {"task": "Segmentation", "usage": "val"},
        [("val.txt", "1"), ("cls/1.mat", {"GTcls": {"Segmentation": np.eye(2, dtype="u1")}})],
        ["img/1.jpg", [[1, 0], [0, 1]]],
    ),
    (
        ds.SBUDataset,
        {},
        [
            ("SBU_captioned_photo_dataset_urls.txt", "http://static.example.a/1/2.jpg\nhttp://static.example.a/3.jpg"),
            ("SBU_captioned_photo_dataset_captions.txt", "A cat \nGone"),
        ],
        ["sbu_images/_1_2.jpg", "A cat"],
    ),
    (
        ds.KITTIDataset,
        {},
        [("data_object_label_2/training/label_2/000000.txt", "Car 0 1 2 3 4 5 6 7 8 9 10 11 12 13")],
        [KITTI, [[0]], [[0]], [[1]], [[2]], [[3, 4, 5, 6]], [[7, 8, 9]], [[10, 11, 12]], [[13]]],
    ),
    (
        ds.WIDERFaceDataset,
        {"usage": "valid"},
        [("wider_face_split/wider_face_val_bbx_gt.txt", "e/1.jpg\n1\n0 1 2 3 4 5 6 7 8 9 \n")],
        ["WIDER_val/images/e/1.jpg", [[0, 1, 2, 3]], [4], [5], [6], [7], [8], [9]],
    ),
]


@pytest.mark.parametrize(("reader", "options", "files", "row"), LAYOUTS)
def test_layouts(put, reader, options, files, row):
    root = put(*files, *(value for value in row if isinstance(value, str) and "/" in value))
    assert rows(reader(root, **options)) == [row]


@pytest.mark.parametrize(("reader", "options"), [layout[:2] for layout in LAYOUTS])
def test_an_empty_folder_is_named(tmp_path, reader, options):
    with pytest.raises(RuntimeError, match=tmp_path.name):
        len(reader(tmp_path, **options))


def test_flickr(put):
    root = put("a.jpg", ("t.token", "a.jpg#0\tOne .\na.jpg#1\tTwo .\n"))
    assert rows(ds.FlickrDataset(root, root / "t.token")) == [["a.jpg", ["One .", "Two ."]]]


def test_packed_images(put):
    pixels = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    digit = struct.pack(">4I", 0x803, 1, 1, 2) + b"\1\2"
    root = put(
        ("test_X.bin", pixels.T.tobytes()),
        ("test_y.bin", b"\3"),
        ("test_32x32.mat", {"X": np.stack([pixels] * 2, -1), "y": [[10], [4]]}),
        ("semeion.data", "1.0000 " * 256 + "0 0 1 0 0 0 0 0 0 0 \n"),
        ("usps", "3 " + "".join(f"{n + 1}:{n % 2 * 2 - 1} " for n in range(256))),
        ("emnist-digits-test-images-idx3-ubyte", digit),
        ("emnist-digits-test-labels-idx1-ubyte", struct.pack(">2IB", 0x801, 1, 6)),
        ("emnist-letters-test-images-idx3-ubyte", b""),
        ("xnist-images-idx3-ubyte", digit),
        ("xnist-labels-idx2-int", struct.pack(">11I", 0xC02, 1, 8, *range(300, 308))),
    )
    assert rows(ds.STL10Dataset(root, "test")) == [[pixels.tolist(), 2]]
    assert rows(ds.SVHNDataset(root, "test", shuffle=False)) == [[pixels.tolist(), 0], [pixels.tolist(), 4]]
    assert rows(ds.SemeionDataset(root)) == [[[[1] * 16] * 16, 2]]
    assert rows(ds.USPSDataset(root, "train")) == [[[[[0], [255]] * 8] * 16, 2]]
    assert rows(ds.EMnistDataset(root, "digits")) == [[[[[1], [2]]], 6]]
    assert rows(ds.QMnistDataset(root, "nist", compat=False)) == [[[[[1], [2]]], list(range(300, 308))]]


def test_photo_tour(put):
    root = put(("liberty/info.txt", "0 0\n" * 20), ("liberty/m50_100000_100000_0.txt", "1 5 0 17 5 0 0\n"))
    numbered = np.arange(256, dtype=np.uint8).reshape(16, 16).repeat(64, 0).repeat(64, 1)
    Image.fromarray(numbered).save(root / "liberty/patches0000.bmp")
    assert len(ds.PhotoTourDataset(root, "liberty")) == 20
    assert [np.unique(x).tolist() for x in rows(ds.PhotoTourDataset(root, "liberty", "test"))[0]] == [[1], [17], [1]]


def test_random_sources_repeat_and_fit_their_shapes():
    fake = ds.FakeImageDataset(20, (2, 3, 1), 2, shuffle=False)
    assert rows(fake) == rows(fake)
    assert ({label for _, label in rows(fake)}, fake.output_shapes()) == ({0, 1}, [[2, 3, 1], []])
    schema = ds.Schema()
    schema.add_column("x", "float16", [2, 3])
    random = ds.RandomDataset(5, schema)
    assert (len(rows(random)), random.output_shapes(), random.output_types()) == (5, [[2, 3]], [np.float16])


def test_wider_face_refuses_a_list_that_lacks_an_image(put):
    root = put("WIDER_val/images/e/1.jpg", ("wider_face_split/wider_face_val_bbx_gt.txt", ""))
    with pytest.raises(RuntimeError, match=r"bbx_gt\.txt: it lacks 'e/1\.jpg'"):
        len(ds.WIDERFaceDataset(root, "valid"))
