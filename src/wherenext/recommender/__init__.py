"""Ids, filters, privacy, fallbacks and the model file, around any model."""
