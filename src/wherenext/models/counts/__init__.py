"""Models that count. They have no weights: every answer comes from history as it stands."""
