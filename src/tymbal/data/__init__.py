"""Clips, their labels, and the groups and folds that they fall into."""
