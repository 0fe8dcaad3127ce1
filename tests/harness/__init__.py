"""What the system tests and the benchmarks share: the binary, the servers and the oracle."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
