"""Where the first release had these. New code takes them from `opfarm_ops.authoring`."""

from opfarm_ops.authoring import binary, elementwise, unary

__all__ = ["binary", "elementwise", "unary"]
