"""wherenext beside other libraries. These need the `peers` extra."""
