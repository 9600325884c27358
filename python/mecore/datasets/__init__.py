"""Labelled clips: tables, folders, the benchmarks as they are downloaded, and the demo."""
