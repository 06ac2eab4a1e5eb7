"""Raw columns (numbers, categories and text) as the matrices that trees, kernels and linear models learn from."""
