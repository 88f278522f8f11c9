"""`python -m paratope` is the command `paratope`."""

from paratope.cli.app import main

if __name__ == "__main__":
    main()
