"""Tell penguin species apart by their bills: where three learners draw the lines, and how often they are right."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap

import milk
from milk.supervised import tree_learner
from milk.supervised.randomforest import rf_learner

table = milk.read_table(milk.datasets.path("penguins")).drop_nulls(["bill_length_mm", "bill_depth_mm"])
bills, species = table.select("bill_length_mm", "bill_depth_mm").to_numpy(), table["species"].to_numpy()
lengths, depths = np.meshgrid(np.linspace(31, 61, 300), np.linspace(12.5, 22, 300))
plane = np.column_stack([lengths.ravel(), depths.ravel()])

learners = {"Tuned SVM": milk.defaultclassifier(), "Forest": rf_learner(R=0), "One tree": tree_learner()}
figure, panels = plt.subplots(1, 3, figsize=(11, 4), sharey=True, layout="constrained")
for axes, (name, learner) in zip(panels, learners.items(), strict=True):
    cmatrix, names = milk.nfoldcrossvalidation(bills, species, learner=learner)
    regions = np.searchsorted(names, learner.train(bills, species).apply_many(plane)).reshape(lengths.shape)
    axes.pcolormesh(lengths, depths, regions, cmap=ListedColormap(["C0", "C1", "C2"]), alpha=0.2)
    for kind, marker in zip(names, "os^", strict=True):
        axes.scatter(*bills[species == kind].T, s=12, marker=marker)
    axes.set(title=f"{name}: {milk.accuracy_score(cmatrix):.1%} when held out", xlabel="Bill length (mm)")
panels[0].set_ylabel("Bill depth (mm)")
figure.legend(panels[0].collections[1:], names, loc="outside lower center", ncols=3, frameon=False)
figure.savefig("decision_boundaries.png")
print("Wrote decision_boundaries.png")
