"""One module of benchmarks for each area. Every module here is loaded."""
