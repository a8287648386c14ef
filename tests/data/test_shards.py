import hashlib
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import webdataset
from PIL import Image

from pipeline.data.shards import SPLITS, Layer, data_hash, read_pairs
from pipeline.data.stored import StoredPhotos
from pipeline.errors import UserError

MEMBERS = {"shards": "jpg", "pose": "pose.json", "edges": "edges.png", "parsing": "parsing.png"}


def contents(data):
    return {file.relative_to(data): file.read_bytes() for file in Path(data).rglob("*.*")}


@pytest.mark.parametrize(("layer", "member"), MEMBERS.items())
def test_stock_webdataset_reads_what_the_offsets_point_to(stored, layer, member):
    tars = sorted(Path(stored.data, layer, "train").glob("*.tar"))
    samples = list(webdataset.WebDataset(list(map(str, tars)), shardshuffle=False))
    ours = Layer(stored.data, layer, "train")
    assert [sample["__key__"] for sample in samples] == [f"{key:08d}" for key in range(18)]
    assert [sample[member] for sample in samples] == [ours.read(key) for key in range(18)]
    assert [int(Path(sample["__url__"]).stem) for sample in samples] == [0] * 6 + [1] * 6 + [2] * 6
    digests = [hashlib.sha256(tar.read_bytes()).hexdigest() for tar in tars]
    assert ours.manifest["sha256"]["train"] == digests


def test_the_splits_hold_each_files_own_bytes_and_each_pair_once(stored, squares):
    found, pairs, outfits = {}, [], []
    for split in SPLITS:
        photos = StoredPhotos(stored.data, split)
        table = pd.read_parquet(f"{stored.data}/shards/{split}/photos.parquet").set_index("key")
        found |= {f"{row.folder}/{row['name']}": photos.read(key) for key, row in table.iterrows()}
        pairs += [",".join(table["name"][pair]) for pair in read_pairs(stored.data, split)]
        outfits += {name[0] for name in table["name"]}
    assert found == {f"{f.parent.name}/{f.name}": f.read_bytes() for f in squares.rglob("*.jpg")}
    listed = [line for f in squares.glob("*pairs*") for line in f.read_text().split()[1:]]
    assert sorted(pairs) == sorted(listed)
    assert sorted(outfits) == list("abcdefghyz")


def test_a_large_photo_is_reduced_losslessly_except_for_the_test(store, squares):
    data = store(squares, shorter_side=24).data
    train, test = StoredPhotos(data, "train"), StoredPhotos(data, "test")
    with Image.open(squares / "train" / train.name(0)) as original:
        np.testing.assert_array_equal(train.image(0), original.resize((24, 32)))
        np.testing.assert_array_equal(train.original(0, str(squares)), original)
    assert train.original_size(0) == (48, 64)
    assert Image.open(io.BytesIO(Layer(data, "parsing", "train").read(0))).size == (24, 32)
    assert test.read(0) == (squares / "test" / test.name(0)).read_bytes()


def test_the_same_input_gives_the_same_bytes_wherever_the_work_is_done(stored, store, editable):
    def backwards_and_pickled(function, jobs):
        function, jobs = pickle.loads(pickle.dumps((function, jobs)))
        return [function(job) for job in reversed(jobs)][::-1]

    again = store(editable.as_uri(), spread=backwards_and_pickled)
    assert contents(again.data) == contents(stored.data)


def test_the_data_hash_follows_its_own_layers_and_pairs(stored, store, editable):
    def changed(data):
        hashes = {(layer, split) for layer in MEMBERS for split in SPLITS}
        return {
            (layer, split)
            for layer, split in hashes
            if data_hash(data, [layer], split) != data_hash(stored.data, [layer], split)
        }

    Image.new("L", (48, 64), 5).save(editable / "semantic_merge3/y0.png")
    assert changed(store(editable).data) == {("parsing", "test")}
    with (editable / "fasion-resize-pairs-test.csv").open("a") as table:
        table.write("y1.jpg,y0.jpg\n")
    assert changed(store(editable).data) == {(layer, "test") for layer in MEMBERS}


def test_an_unpaired_photo_needs_no_labels_and_validation_may_be_empty(store, editable):
    Image.new("RGB", (48, 64)).save(editable / "train/alone.jpg")
    data = store(editable, validation=0).data
    key = StoredPhotos(data, "train").table["name"].to_pylist().index("alone.jpg")
    assert json.loads(Layer(data, "pose", "train").read(key)) == [[None, None]] * 18
    assert read_pairs(data, "validation").shape == (0, 2)
    assert len(Layer(data, "edges", "validation")) == 0


def test_an_unfinished_or_newer_layer_is_refused(tmp_path):
    (tmp_path / "pose").mkdir()
    with pytest.raises(UserError, match="pose has not been made yet"):
        Layer(str(tmp_path), "pose", "train")
    (tmp_path / "pose/manifest.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match=r"format version 2, .* reads version 1"):
        Layer(str(tmp_path), "pose", "train")
