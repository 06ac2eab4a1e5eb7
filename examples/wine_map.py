"""Lay 178 wines out on a self-organising map. It never sees their cultivars, and still keeps them apart."""

import matplotlib.pyplot as plt
import numpy as np

import milk
from milk.unsupervised import closest, som

features, cultivars = milk.datasets.load("wine")
wines = milk.zscore(features)
grid = som(wines, (10, 14), iterations=100, radius=10, R=0)
places = np.array([closest(grid, wine) for wine in wines])
rows, columns = (places + np.random.default_rng(0).uniform(-0.3, 0.3, places.shape)).T  # wines may share a node

figure, axes = plt.subplots(figsize=(8, 5.2), layout="constrained")
alcohol = grid[..., 0] * features[:, 0].std() + features[:, 0].mean()
figure.colorbar(axes.imshow(alcohol, cmap="Greys", alpha=0.6), label="Alcohol at each node (%)", shrink=0.8)
for cultivar, marker in enumerate("os^"):
    chosen = cultivars == cultivar
    axes.scatter(columns[chosen], rows[chosen], marker=marker, edgecolors="white", label=f"Cultivar {cultivar + 1}")
axes.set(title="A self-organising map of wines, from 13 measurements", xticks=[], yticks=[])
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig("wine_map.png")
print("Wrote wine_map.png")
