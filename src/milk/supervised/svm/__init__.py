"""Support vector machines: the learner, its kernels, and the steps that turn margins into answers."""

from milk.supervised.svm.kernels import dot_kernel, polynomial_kernel, precomputed_kernel, rbf_kernel
from milk.supervised.svm.machine import svm_raw
from milk.supervised.svm.outputs import svm_binary, svm_sigmoidal_correction, svm_to_binary

__all__ = [
    "dot_kernel",
    "polynomial_kernel",
    "precomputed_kernel",
    "rbf_kernel",
    "svm_binary",
    "svm_raw",
    "svm_sigmoidal_correction",
    "svm_to_binary",
]
