"""The HTTP service: an API over a recommender, a store of what it was told, and a map page."""
