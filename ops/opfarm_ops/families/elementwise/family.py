"""Where the first release offered `unary`. New code takes it from `opfarm_ops.authoring`."""

from opfarm_ops.authoring import unary

__all__ = ["unary"]
