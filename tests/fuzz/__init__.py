"""Seeds for the fuzzers in this folder."""
