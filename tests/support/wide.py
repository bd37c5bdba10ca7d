"""The stand-in device with 40 kernels, built from wide_plugin/, and twelve bugs for them.

It has four optional kernels too, and the bugs that benchmarks/planted/plugin/bugs.py lists.
"""

from dataclasses import dataclass
from pathlib import Path

from tests.support.standin import SOURCE, StandIn, fault_line

WIDE_SOURCE = SOURCE.with_name("wide_plugin")

# By kernel. Each name is that of a `HasBug` in the source.
BUGS = {
    "scale": "bias_always_after",
    "cast": "through_float32",
    "contiguous": "packed_rows",  # takes the last of three or more strides to be 1
    "sum": "drops_tail",  # after the last whole block of 16
    "subtract": "swaps_operands",  # when the first is the smaller
    "slice": "only_last_start",  # of several axes
    "transpose": "inverse_order",
    "mean_grad": "counts_all_elements",
    "max": "skips_nan",
    "exp": "short_series",  # off by up to 3e-6
    "concat": "copies_empty_parts",  # crashes in CopyRows
    "softmax": "no_negative_axis",  # raises for an axis below -1
}


@dataclass(frozen=True)
class WidePlugin(StandIn):
    source: Path = WIDE_SOURCE
    has_optional_kernels: bool = False

    @property
    def env(self) -> dict[str, str]:
        optional = {"STANDIN_OPTIONAL_KERNELS": "1"} if self.has_optional_kernels else {}
        return super().env | optional

    def plant_only(self, kernel: str, bug: str) -> None:
        self._faults.write_text(fault_line(kernel, bug))

    def plant_bugs(self, *kernels: str) -> None:
        self._faults.write_text("".join(fault_line(kernel, BUGS[kernel]) for kernel in kernels))
