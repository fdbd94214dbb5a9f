"""`python -m tamiz` is the `tamiz` command."""

from tamiz.cli import main

if __name__ == "__main__":
    main()
