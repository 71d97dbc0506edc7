"""The program behind scripts/bench.

To add a row, add it to rows.py and to the drivers that can run it. To add an
implementation, add it to implementations.py, with a recipe in builds.py.
"""
