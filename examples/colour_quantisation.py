"""Repaint a photograph in a few colours, chosen by k-means. Give the path of your own, or it takes Matplotlib's."""

import sys

import matplotlib.pyplot as plt
from matplotlib.cbook import get_sample_data

import milk

image = plt.imread(sys.argv[1] if len(sys.argv) > 1 else get_sample_data("grace_hopper.jpg", asfileobj=False))[..., :3]
pixels = image.reshape(-1, 3) / (255 if image.dtype == "uint8" else 1)

figure, (first, *others) = plt.subplots(1, 4, figsize=(11, 3.6), layout="constrained")
first.imshow(image)
first.set_title("Original")
for axes, colours in zip(others, [64, 16, 4], strict=True):
    assignments, palette = milk.kmeans(pixels, colours, R=0)
    repainted = palette[assignments]
    error = abs(repainted - pixels).mean()
    axes.imshow(repainted.reshape(image.shape))
    axes.set_title(f"{colours} colours: {error:.1%} off")
for axes in figure.axes:
    axes.set_axis_off()
figure.savefig("colour_quantisation.png")
print(f"Clustered {len(pixels):,} pixels, and wrote colour_quantisation.png")
