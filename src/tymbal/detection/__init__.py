"""Running a model over recordings of any length, to find when each class is heard."""
