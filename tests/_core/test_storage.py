import copy
import io
import json
import pickle
import zipfile
from functools import cached_property

import numpy as np
import pytest

import milk
from milk._core.foreign import ForeignModel
from milk._core.model import Classifier
from milk._core.storage import archive as storage


def holding(value):
    """A model with a field that may hold anything."""
    return ForeignModel(np.arange(2), value)


@pytest.fixture
def path(tmp_path):
    milk.save(Classifier(np.array(["no", "yes"]), column_names=("a", "b")), tmp_path / "model.milk")
    return tmp_path / "model.milk"


def rewrite(path, name, change, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w", compression) as archive:
        for each, content in members.items():
            archive.writestr(each, content)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, 0.1, -0.0, float("inf"), float("nan"), "é\ud800", b"\0\xff"],
        ((), [], {}, {(1, "a"): [2.0], "kind": "not a record"}),
        [np.float32(0.1), np.float64(2), np.int8(-3), np.str_("a"), np.str_(""), np.True_, np.datetime64("2020-01-02")],
        [np.zeros((0, 3), np.float32), np.arange(6).reshape(2, 3).T, np.arange(9)[::2], np.array(1.5)],
        np.fromiter([(1, "a"), (2, "b")], object),
    ],
)
def test_plain_data_comes_back_as_it_was(path, value):
    milk.save(holding(value), path)
    assert repr(milk.load(path).model) == repr(value)


def test_arrays_come_back_as_kernels_take_them_and_are_stored_once(path):
    shared = np.arange(6, dtype=">f8").reshape(2, 3).T
    milk.save(holding([shared, shared]), path)
    first, second = milk.load(path).model
    assert first is second
    assert first.flags.carray
    np.testing.assert_array_equal(first, shared.astype(float), strict=True)


def test_the_file_is_open_to_ordinary_tools_and_repeats_exactly(path):
    with np.load(path) as members:
        assert json.loads(members["model.json"])["version"] == 2
        assert members["0"].tolist() == ["no", "yes"]
    before = path.read_bytes()
    milk.save(milk.load(path), path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(("value", "what"), [(lambda: 0, "the function <lambda>"), (object(), "of type object")])
def test_code_is_refused_and_the_old_file_kept(path, value, what):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=rf"model\.model\[1\] is {what}.*Use pickle"):
        milk.save(holding([0, value]), path)
    assert path.read_bytes() == before


def test_what_could_not_be_loaded_is_not_saved(path):
    with pytest.raises(ValueError, match="could not be loaded again: in Classifier, classes must be"):
        milk.save(Classifier(np.zeros((2, 2))), path)


def test_swapped_arguments_are_refused(path):
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        milk.save(path, holding(0))


def test_every_truncation_is_named(path):
    whole = path.read_bytes()
    for length in range(1, len(whole), 3):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"model\.milk is truncated"):
            milk.load(path)


def test_a_changed_byte_is_noticed_or_harmless(path):
    whole, expected = path.read_bytes(), pickle.dumps(milk.load(path))
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :])
        try:
            loaded = milk.load(path)
        except ValueError:
            continue
        assert pickle.dumps(loaded) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"a,b\n1,2\n", "not a milk model"), (pickle.dumps([1]), "looks like a pickle")],
)
def test_other_files_are_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        milk.load(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version": 2', b'"version": 3', "newer release.*version 3.*Upgrade"),
        (b'"Classifier"', b'"os.system"', "has no 'os.system'"),
        (b'"classes"', b'"apply"', "no field 'classes'"),
        (b'"column_names"', b'"apply"', "unknown field 'apply'"),
        (b'{"array": 0}', b"3", r"Classifier\.classes has the wrong type"),
        (b'"a"', b"1", r"Classifier\.column_names has the wrong type"),
        (b'{"array": 0}', b'{"array": 7}', "damaged"),
        (b'"a"', b"[" * 5000 + b"]" * 5000, "damaged"),
        (b'"model"', b'"other"', "describes no model"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_document_is_refused(path, old, new, message):
    rewrite(path, "model.json", lambda text: text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        milk.load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([None])), "not numbers or text"),
        (npy(np.zeros(2)).replace(b"(2,), }" + b" " * 12, b"(2000000000000,), }"), "size that its shape"),
        (npy(np.full(2, 2**31, np.uint32).view("U1")), "not Unicode"),
    ],
    ids=["pickled", "huge", "text"],
)
def test_a_wrong_array_is_refused(path, content, message):
    rewrite(path, "0.npy", lambda _: content)
    with pytest.raises(ValueError, match=message):
        milk.load(path)


def test_sizes_are_bounded(path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_JSON_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit"):
        milk.save(holding("x" * 1000), path)
    rewrite(path, "model.json", lambda text: text + b" " * 1000)
    with pytest.raises(ValueError, match="over the limit"):
        milk.load(path)
    rewrite(path, "0.npy", lambda _: npy(np.zeros(10**6)), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        milk.load(path)


def test_pickles_are_versioned_and_name_no_private_module():
    text = pickle.dumps(holding(Classifier(np.arange(3))), protocol=0)
    assert b"cmilk\nrebuild\n" in text
    assert b"milk." not in text
    assert pickle.loads(text).model.classes.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="newer release"):
        pickle.loads(text.replace(b"\nI2\n", b"\nI3\n", 1))


def test_a_users_subclass_copies_with_its_own_attributes_but_is_not_saved(path):
    class Mine(Classifier):
        @cached_property
        def cached(self):
            return object()

    mine = Mine(np.arange(2))
    mine.note = "kept"
    assert mine.cached
    assert set(vars(copy.deepcopy(mine))) == {"column_names", "classes", "note"}
    with pytest.raises(TypeError, match="pickle"):
        milk.save(mine, path)
