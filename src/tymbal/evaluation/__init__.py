"""Saying honestly how good a recipe or a model is."""
