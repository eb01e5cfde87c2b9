"""Builds the functions that a stack uses, and ships them with `cargo lambda deploy`."""
