import pytest


def link_folder(link, folder):
    """Make a symbolic link, or skip the test. Windows allows them in developer mode only, and Wine 8 makes none."""
    try:
        link.symlink_to(folder, target_is_directory=True)
        link.readlink()
    except (OSError, ValueError):
        pytest.skip("symbolic links cannot be made here")
