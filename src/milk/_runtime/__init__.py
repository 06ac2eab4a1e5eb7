"""Compiling and its cache, SIMD vectors, threads, executors, memory and progress."""
