"""Fuzz targets, their seeds, and the tests that replay them."""
