"""Learners and models are plain values: they copy, print and save, and share nothing with the caller."""

import contextlib
import copy
import functools
import importlib
import pickle
import pkgutil
import sys
from dataclasses import replace

import numpy as np
import pytest

import milk
from milk._core.learner import Learner
from tests.supervised.contract.learners import (
    LEARNERS,
    each,
    expected,
    model_of,
    outputs,
    queries,
    table,
    train,
)
from tests.test_imports import listed


@functools.cache
def public_names():
    found = (module.name for module in pkgutil.iter_modules(milk.supervised.__path__))
    modules = [importlib.import_module(f"milk.supervised.{name}") for name in found if not name.startswith("_")]
    return {name: getattr(module, name) for module in modules for name in listed(module)}


def test_every_public_learner_is_in_the_table():
    public = {kind for kind in public_names().values() if isinstance(kind, type) and issubclass(kind, Learner)}
    covered = {type(part) for entry in LEARNERS for part in entry.learner._walk()}
    assert not public - covered


@each()
def test_learners_pickle_copy_and_print_as_they_were_made(entry):
    learner = entry.learner
    for clone in pickle.loads(pickle.dumps(learner)), copy.deepcopy(learner), eval(repr(learner), {**public_names()}):
        assert repr(clone) == repr(learner)
        assert outputs(entry, train(replace(entry, learner=clone), *table(entry))) == expected(entry)


@each()
def test_models_pickle_copy_save_and_print(entry, tmp_path):
    model, wanted = model_of(entry), expected(entry)
    assert repr(model).startswith(f"{type(model).__name__}(")
    assert " at 0x" not in repr(model)
    milk.save(model, tmp_path / "model.milk")
    for clone in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), milk.load(tmp_path / "model.milk"):
        assert outputs(entry, clone) == wanted


@each()
@pytest.mark.filterwarnings("ignore")
def test_models_of_odd_tables_can_be_saved(entry, tmp_path):
    features, labels = table(entry, rows=30)
    lone = (np.arange(30) == 0).astype(int)
    tables = [(0 * features, labels), (features.astype(np.float32), labels), (features, lone), (features[:3], lone[:3])]
    for rows, classes in [*tables, (features + 100 * labels.reshape(-1, *[1] * (features.ndim - 1)), labels)]:
        model = train(entry, rows, classes)
        milk.save(model, tmp_path / "model.milk")
        assert outputs(entry, milk.load(tmp_path / "model.milk")) == outputs(entry, model)


@each()
def test_nothing_that_the_caller_holds_changes(entry):
    (features, labels), rows = table(entry), queries(entry)
    keywords = {"origins": np.arange(90) // 2, "times": np.arange(90.0)}
    keywords |= {"weights": 1.0 + labels} if entry.weights else {}
    before = pickle.dumps([entry.learner, features, labels, keywords, rows])
    train(entry, features, labels, **keywords).apply_many(rows)
    assert pickle.dumps([entry.learner, features, labels, keywords, rows]) == before


@each()
def test_a_model_owes_nothing_to_arrays_or_later_training(entry):
    features, labels = table(entry)
    model = train(entry, features, labels, normalisedlabels=True)
    features[:], labels[:] = 0, 0
    assert train(entry, *table(entry, seed=2)) is not model
    model.apply_many(queries(entry))[:] = 0
    assert outputs(entry, model) == expected(entry)


@each()
def test_an_unknown_option_is_refused(entry):
    with pytest.raises(ValueError, match="colour"):
        copy.deepcopy(entry.learner).set_option("colour", "red")


def kernel_versions():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("milk.")]
    return sum(len(getattr(value, "overloads", ())) for module in modules for value in vars(module).values())


@each()
def test_a_model_unpickled_from_read_only_memory_compiles_nothing(entry):
    wanted, buffers = expected(entry), []
    stream = pickle.dumps(model_of(entry), protocol=5, buffer_callback=buffers.append)
    model_of(entry).apply(queries(entry)[0])
    before = kernel_versions()
    model = pickle.loads(stream, buffers=[bytes(buffer.raw()) for buffer in buffers])
    model.apply(queries(entry)[0])
    assert (outputs(entry, model), kernel_versions()) == (wanted, before)


@each()
def test_a_seed_may_be_of_any_size_and_other_huge_numbers_are_refused_by_name(entry):
    for place, part in enumerate(entry.learner._walk()):
        for name in (name for name in part._options() if type(getattr(part, name)) in (int, float)):
            changed = replace(entry, learner=copy.deepcopy(entry.learner))
            list(changed.learner._walk())[place].set_option(name, 10**400)
            with contextlib.nullcontext() if name == "R" else pytest.raises(ValueError, match=f"^{name} is beyond"):
                assert len(outputs(entry, train(changed, *table(entry)))) == 40
