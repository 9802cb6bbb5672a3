"""`python -m tymbal`."""

from tymbal.cli import main

if __name__ == "__main__":
    main()
