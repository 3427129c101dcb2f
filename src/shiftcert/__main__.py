"""`python -m shiftcert` is the `shiftcert` command."""

from shiftcert.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
