import os
import sys

import pandas as pd
import pytest


@pytest.fixture(autouse=True)
def stored_tables_with_this_systems_slashes(monkeypatch):
    """The stored tables were written on Linux. A survey that is carried on under Windows names its files as there."""

    def read_csv(path, read=pd.read_csv, **options):
        table = read(path, **options)
        return table.assign(file=table["file"].str.replace("/", os.sep)) if "file" in table else table

    if sys.platform == "win32":
        monkeypatch.setattr(pd, "read_csv", read_csv)
