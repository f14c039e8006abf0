"""A package, so that its cluster is stopped as soon as these tests end."""
