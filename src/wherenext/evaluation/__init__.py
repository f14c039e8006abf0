"""Protocols, metrics and tuning, for any model."""
