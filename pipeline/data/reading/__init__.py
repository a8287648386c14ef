"""Reads data sets and annotation files as their owners keep them."""
