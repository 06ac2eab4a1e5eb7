"""The blend's boosted trees."""

from dataclasses import replace

from milk._runtime.threads import parallel_map
from milk.supervised._auto.candidate import Candidate
from milk.supervised._auto.problem import Problem, Response
from milk.supervised._boosting import booster
from milk.supervised._boosting.binning import bin_table
from milk.supervised._boosting.losses import LogLoss, Squared
from milk.supervised._encoding.tree_columns import TreeColumns

_MORE_ROUNDS = 1.15  # for the refit, which has more rows than a fold


def boosted_trees(problem: Problem) -> list[Candidate]:
    """Symmetric trees for the target, and greedy trees for it too, or for its log if that is a response."""
    encoding, matrix = TreeColumns.fit(problem.data, levels=problem.levels)
    table = bin_table(matrix, encoding.categorical)
    del matrix
    fold_tables = parallel_map(
        lambda split: bin_table(encoding.for_fold(problem.data, split[0]), encoding.categorical),
        problem.splits if encoding.uses_target else [],
    )

    def cross_validate(style: tuple[str, booster.Settings, Response]) -> Candidate:
        name, settings, response = style[0], replace(style[1], seed=problem.seed), style[2]
        if problem.classes:
            task = booster.Problem(table, LogLoss(problem.data.codes, problem.classes, problem.weights))
        else:
            task = booster.Problem(table, Squared(response.columns[:, 0].astype(float), problem.weights))
        found = booster.find_rounds(task, settings, problem.splits, fold_tables)
        rounds, scores = round(_MORE_ROUNDS * found.rounds), found.scores[problem.tested]
        return Candidate(
            name + response.suffix, encoding, response.link, scores, lambda: booster.fit(task, settings, rounds)
        )

    styles = [
        ("symmetric trees", booster.SYMMETRIC, problem.responses[-1]),
        ("greedy trees", booster.GREEDY, problem.responses[0]),
    ]
    return parallel_map(cross_validate, styles)
