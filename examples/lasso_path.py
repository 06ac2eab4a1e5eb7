"""Find the 5 features that matter among 1,000, from 100 samples, and choose λ on samples held out."""

import matplotlib.pyplot as plt
import numpy as np

import milk
from milk.supervised import lasso_walk

rng = np.random.default_rng(0)
truth = np.zeros(1000)
truth[:5] = 3, -2.5, 2, -1.5, 1
samples = rng.normal(size=(200, len(truth)))
outputs = samples @ truth + rng.normal(size=len(samples))
X_train, X_test, y_train, y_test = milk.train_test_split(samples, outputs, test_size=0.5, random_state=0)

betas, lams = lasso_walk(X_train.T, y_train, nr_steps=48, return_lams=True)  # the lasso's samples are columns
errors = np.square(betas @ X_test.T - y_test).mean(axis=1)
best = errors.argmin()
strongest = np.sort(np.argsort(-abs(betas[best]))[:5])

figure, (path, held_out) = plt.subplots(2, sharex=True, figsize=(7, 6), height_ratios=[2, 1], layout="constrained")
path.plot(lams, betas[:, (truth == 0) & betas.any(axis=0)], color="silver", linewidth=0.8)
path.plot(lams, betas[:, :5], label=[f"{value:g}" for value in truth[:5]])
path.set(title="The lasso path: features that do not matter are grey", ylabel="Coefficient")
figure.legend(title="True value", loc="outside right upper", frameon=False)
held_out.plot(lams, errors, color="black")
held_out.set(xscale="log", xlim=(lams[0], lams[-1]), ylim=0, xlabel="λ", ylabel="Held-out squared error")
for axes in path, held_out:
    axes.axvline(lams[best], color="black", linestyle=":")
figure.savefig("lasso_path.png")
print(f"At λ = {lams[best]:.2f} the strongest features are {strongest.tolist()}. Wrote lasso_path.png")
