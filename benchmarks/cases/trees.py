"""One tree, a forest, and boosted stumps: training on three quarters of a table, and predicting the rest."""

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.harness import Case, benchmark, sklearn_peers
from benchmarks.tables import awkward
from milk.supervised.adaboost import boost_learner
from milk.supervised.randomforest import rf_learner
from milk.supervised.tree import gini_gain, stump_learner, tree_learner

FORESTS = sklearn_peers("ensemble.RandomForestClassifier")


def fit_case(name, table, learner, peers, form=np.ascontiguousarray):
    """We agree with a peer unless it is right on more rows, by three standard errors."""
    test, train = np.split(np.random.default_rng(0).permutation(len(table)), [len(table) // 4])
    features, labels, rows = form(table.features[train]), table.labels[train], form(table.features[test])

    def agree(ours, theirs):
        lead = (ours == table.labels[test]).astype(int) - (theirs == table.labels[test])
        return lead.sum() >= -3 * np.sqrt(abs(lead).sum())

    return Case(
        name,
        lambda: learner.train(features, labels).apply_many(rows),
        {name: lambda peer=peer: peer.fit(features, labels).predict(rows) for name, peer in peers.items()},
        agree,
    )


def tree_case(name, table, form=np.ascontiguousarray):
    peer = DecisionTreeClassifier(criterion="entropy", min_samples_split=4, random_state=0)
    return fit_case(name, table, tree_learner(), {"scikit-learn": peer}, form)


def forest_case(name, table, form=np.ascontiguousarray):
    peers = {peer: kind(100, n_jobs=-1, random_state=0) for peer, kind in FORESTS.items()}
    return fit_case(name, table, rf_learner(100, R=0), peers, form)


def stumps_case(name, table, form=np.ascontiguousarray):
    peer = AdaBoostClassifier(n_estimators=100, random_state=0)
    return fit_case(name, table, boost_learner(stump_learner(), 100), {"scikit-learn": peer}, form)


@benchmark("trees/one", target=3)
def one_tree(tables):
    """Our default criterion, then scikit-learn's."""
    for table in tables:
        yield tree_case(f"{table.name} entropy", table)
        peer = DecisionTreeClassifier(random_state=0)
        yield fit_case(f"{table.name} gini", table, tree_learner(gini_gain, 2), {"scikit-learn": peer})


@benchmark("trees/forest", target=2)
def forest(tables):
    return (forest_case(table.name, table) for table in tables)


@benchmark("trees/apply_many", target=2)
def many_rows(tables):
    """A forest's predictions for new rows, each of which mixes the cells of two in the table."""
    rng = np.random.default_rng(0)
    for table in (table for table in tables if table.features.shape[1] <= 100):
        features, labels = table.features, table.labels
        model = rf_learner(100, R=0).train(features, labels)
        peers = {name: kind(100, n_jobs=-1, random_state=0).fit(features, labels) for name, kind in FORESTS.items()}
        for count in 100, 50_000:
            first, second = features[rng.integers(len(features), size=(2, count))]
            rows = np.where(rng.random(first.shape) < 0.9, first, second)
            yield Case(
                f"{table.name} {count:,} rows",
                lambda: model.apply_many(rows),
                {name: lambda peer=peer: peer.predict(rows) for name, peer in peers.items()},
                lambda ours, theirs: np.mean(ours == theirs) > 0.85,
            )


@benchmark("trees/boosted-stumps", target=5)
def boosted_stumps(tables):
    return (stumps_case(table.name, table) for table in tables)


@benchmark("trees/awkward", target=1)
def awkward_inputs(_):
    for table, form in awkward():
        for kind, case in ("tree", tree_case), ("forest", forest_case), ("stumps", stumps_case):
            yield case(f"{table.name} {kind}", table, form)


@benchmark("trees/one-row", target=10)
def one_row(tables):
    contenders = {
        "tree": (tree_learner(), DecisionTreeClassifier(criterion="entropy", min_samples_split=4)),
        "forest": (rf_learner(100, R=0), RandomForestClassifier(100, random_state=0)),
        "stumps": (boost_learner(stump_learner(), 100), AdaBoostClassifier(n_estimators=100)),
    }
    for table in (table for table in tables if table.features.size <= 200_000):
        features, labels, row = table.features, table.labels, table.features[0]
        for kind, (learner, peer) in contenders.items():
            model, peer = learner.train(features, labels), peer.fit(features, labels)
            yield Case(
                f"{table.name} {kind}",
                lambda: model.apply(row),
                {"scikit-learn": lambda: peer.predict(row[None])[0]},
                lambda ours, theirs: ours in (theirs, labels[0]),
            )
