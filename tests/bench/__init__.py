"""Benchmarks. Each is a module whose run() checks its answers and prints its figures."""
