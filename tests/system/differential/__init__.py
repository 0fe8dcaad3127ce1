"""Random pipelines and histories, run through tally's engine and through DuckDB."""
