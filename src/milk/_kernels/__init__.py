"""Compiled loops: arrays in, arrays out. They check nothing, so their callers must."""
