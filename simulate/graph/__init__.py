"""A BindsNET network, read and checked once into plain dataclasses.

This is the only package that knows how BindsNET's classes compute. Executors, NIR and `explain`
work from what `read` returns.
"""

from simulate.graph.parts import Graph, Run, Unknown
from simulate.graph.reading import read

__all__ = ["Graph", "Run", "Unknown", "read"]
