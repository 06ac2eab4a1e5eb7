"""`python -m milk` is the `milk` command."""

from milk.cli import main

if __name__ == "__main__":
    main()
