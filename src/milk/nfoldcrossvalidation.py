"""A second import path for `milk.measures.nfoldcrossvalidation`."""

from milk.measures.nfoldcrossvalidation import foldgenerator, getfold, nfoldcrossvalidation

__all__ = ["foldgenerator", "getfold", "nfoldcrossvalidation"]
