"""A file with one thing changed is refused, or gives a model that answers. With NUMBA_BOUNDSCHECK=1, no stray read
can go unseen. MILK_FUZZ_ROUNDS makes the search longer.
"""

import io
import json
import os
import random
import re
import zipfile

import numpy as np
import pytest

import milk
from milk._core.record import FORMAT_VERSION
from tests.saved.specimens import FOLDER, QUERIES, SPECIMENS, answers

NO_LONGER_TRAINED = [("auto", 1), ("default", 1), ("table", 1)]  # kinds of model that only older files hold
ROUNDS = int(os.environ.get("MILK_FUZZ_ROUNDS", "40"))
ODD_VALUES = [None, True, -1, 0, 1, 2, 5, 2**31, 2**70, -0.5, 1e300, {"float": "nan"}, "", "a", [], {"tuple": []}]
REFUSED = "truncated or damaged|upgrade milk"
UNSUITED = re.compile(
    r"must have \d+ columns|has only \d+ columns|must be row numbers of kmatrix|has NaN in row|overflow|gave infinity"
    r"|gives no labels|needs columns that are not in the table|must be a sequence|is not fitted"
    r"|kernel gave NaN|must hold numbers, but has text"
)
"""How a sound model may refuse queries, when the change has altered what a step takes or made its numbers huge."""


def places(node):
    """Each container in a JSON document, with each of its keys."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def changed_document(content, rng):
    document = json.loads(content)
    everywhere = list(places(document["model"]))
    (container, key), (source, source_key) = rng.choice(everywhere), rng.choice(everywhere)
    other = json.loads(json.dumps(source[source_key]))
    match rng.randrange(4):
        case 0:
            del container[key]
        case 1:
            container[key] = other
        case 2 if isinstance(container, list):
            container.append(container[key])
        case _:
            container[key] = rng.choice(ODD_VALUES)
    return json.dumps(document)


def changed_array(content, rng):
    array = np.load(io.BytesIO(content))
    if array.size and array.dtype.kind in "if" and rng.random() < 0.6:
        odd = [0, -1, 1, array.size, array.max() + 1, array.min() - 1, 2**31 - 1, -(2**31)]
        odd += [np.nan, np.inf, 1e308, 5e-324] * (array.dtype.kind == "f")
        array.flat[rng.randrange(array.size)] = rng.choice(odd)
    elif array.ndim:
        shapes = [array[:0], array[1:], array[..., 1:], array[..., :0], array[::-1], array[None], array.ravel()]
        shapes += [array.T, np.concatenate([array, array]), np.zeros_like(array), np.zeros((), array.dtype)]
        types = [array.astype(kind) for kind in "?Bqfd" if array.dtype.kind != "U"]
        array = rng.choice(shapes + types)
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.filterwarnings("ignore")  # a weight of 1e308 is as good as any other, until it overflows
@pytest.mark.parametrize(("name", "version"), [*((name, FORMAT_VERSION) for name in SPECIMENS), *NO_LONGER_TRAINED])
def test_a_changed_file_is_refused_or_sound(name, version, tmp_path):
    members, path, queries, refused = read(name, version), tmp_path / "changed.milk", SPECIMENS[name].queries, 0
    for seed in range(ROUNDS):
        rng = random.Random(f"{name} {seed}")
        victim = rng.choice(list(members)[1:]) if seed % 3 else "model.json"
        change = changed_array if seed % 3 else changed_document
        write(path, members | {victim: change(members[victim], rng)})
        try:
            model = milk.load(path)
        except ValueError as error:
            assert re.search(REFUSED, str(error))  # noqa: PT017
            refused += 1
            continue
        assert repr(model)
        assert_answers(model, queries)
        if isinstance(queries, np.ndarray):  # it may now claim another width
            for width in 1, 2, 5:
                assert_answers(model, queries.take(range(width), axis=-1, mode="wrap"))
    assert refused


@pytest.mark.parametrize("name", SPECIMENS)
def test_a_file_whose_numbers_differ_by_rounding_is_accepted(name, tmp_path):
    members = read(name)
    for each in list(members)[1:]:
        if (array := np.load(io.BytesIO(members[each]))).dtype == np.float64:
            np.save(file := io.BytesIO(), np.where(np.round(array) == array, array, np.nextafter(array, 0)))
            members[each] = file.getvalue()
    write(tmp_path / "rounded.milk", members)
    found = answers(milk.load(tmp_path / "rounded.milk"), SPECIMENS[name].queries)
    assert {len(answer) for answer in found.values()} == {len(QUERIES)}


def read(name, version=FORMAT_VERSION):
    with zipfile.ZipFile(FOLDER / f"version-{version}" / f"{name}.milk") as archive:
        return {each: archive.read(each) for each in archive.namelist()}


def write(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def assert_answers(model, queries):
    try:
        assert {len(answer) for answer in answers(model, queries).values()} == {len(QUERIES)}
    except (ValueError, TypeError) as error:
        if not UNSUITED.search(str(error)):
            raise
