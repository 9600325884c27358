"""Protocols, scores with their uncertainty, and the report."""
