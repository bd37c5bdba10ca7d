"""An op file that spells each op for the `slow-torch` runtime as it is spelt for torch."""

from dataclasses import replace

from opfarm_ops.catalog import build_catalog
from opfarm_ops.quirks import TABLES

TABLES["slow-torch"] = replace(TABLES["torch"], name="slow-torch")
SPELLINGS = {"slow-torch": {op.name: op.torch for op in build_catalog().ops.values() if op.torch}}
