"""The models: each learns from history, and ranks the places that a query allows."""
