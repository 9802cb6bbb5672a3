"""A survey is the folder that `detect` fills: its store, and the tables written from it."""
