"""Paddle's operators whose names mislead. Its tests and source files are named after operators."""

from collections.abc import Mapping

# The catalog has these names too, for other ops.
_RENAMED = {"norm": "unit_norm", "sum": "add_n", "mul": "matmul"}
_RNN_MODES = {"GRU": "gru", "RNN_RELU": "simple_rnn", "RNN_TANH": "simple_rnn"}


def op_of(operator: str, attrs: Mapping[str, str] = {}) -> str:
    """A name or an alias. Some operators are several ops, which their attributes tell apart."""
    if operator in ("pool2d", "pool3d") and "pooling_type" in attrs:
        adaptive = "adaptive_" if attrs.get("adaptive") == "True" else ""
        return f"{adaptive}{attrs['pooling_type']}_{operator}"
    if operator == "tril_triu" and attrs.get("lower") == "False":
        return "triu"
    if operator == "rnn":
        return _RNN_MODES.get(attrs.get("mode", ""), operator)
    return _RENAMED.get(operator, operator)
