"""Timings and checks on public data. docs/benchmarks.md has the commands and the results."""
