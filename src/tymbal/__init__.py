"""Train a classifier for any animal's sounds from your own labels."""
