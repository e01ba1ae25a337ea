"""Measures how often dwprobe is silently wrong on real programs. `make truth` runs it.

Points are the lines that hold one simple statement, and the entries of functions. The truth owes
nothing to dwprobe: gcov counts each point at -O0, and a copy of the source with a logging call at
each point, built by gcc and by clang, gives its integer locals and parameters. A point is used
only if all three counts agree, and a value only if both copies log the same numbers, which drops
what is uninitialised or depends on addresses.
"""
