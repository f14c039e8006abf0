"""Both papers' experiments, rerun on any check-ins."""
