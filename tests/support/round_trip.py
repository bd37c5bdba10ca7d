"""Makes the catalog's own calls under the recorder, and prints what each is read back as.

Run as `python -m tests.support.round_trip RUNTIME CASES_PER_OP [OP...]`. Recording changes the
framework for good, so it needs a process of its own.
"""

import importlib
import json
import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from opfarm_cli.tracing.expressing import Translator
from opfarm_cli.tracing.tallies import tally_of
from opfarm_ops.binding import Scope, as_list
from opfarm_ops.case_ids import Case
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, DType
from opfarm_runner.runtime import COMMON_SCOPE
from opfarm_runner.tracing.records import CountedCall

_HAS_AVX512 = "avx512f" in Path("/proc/cpuinfo").read_text()


class MemoryLog:
    def __init__(self):
        self.slots, self.outermost = [], []

    def count(self, function, call, parent, series):
        self.slots.append(CountedCall(function, call, 1, 0))
        (self.outermost if parent is None else self.slots[parent].inner).append(self.slots[-1])
        return len(self.slots) - 1

    def mark_incomplete(self, error):
        raise error


def may_crash_paddle(case, target):
    """These defects are Paddle's own."""
    if target.runtime == "paddle" and case.op.name in ("fused_layer_norm", "fused_rms_norm"):
        return not _HAS_AVX512  # Their kernels use it without a check.
    steps = [part.step for part in as_list(case.arguments.get("key")) if isinstance(part, slice)]
    ignores_labels = case.op.name == "nll_loss" and "sprinkled" in case.id
    return ignores_labels or any((step or 1) < 0 for step in steps)


def cases_to_try(op, target, most):
    """Spread over the op's small, ordinary samples."""
    dtype = DType.FLOAT32 if DType.FLOAT32 in op.dtypes else op.dtypes[-1]
    variant = op.variants[0] if op.variants else None
    samples = Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples)
    cases = [Case(op, dtype, variant, each.arguments) for each in samples if each.is_valid]
    cases = [
        each
        for each in cases
        if each.size < 5000 and each.case_class is CaseClass.ORDINARY and each.exists_on(target)
        if each.is_plain(target) and len(each.arguments.get("grads", "1")) == 1
        if not may_crash_paddle(each, target)
    ]
    return cases[:: max(len(cases) // most, 1)][:most]


def gives_the_same(original, traced, target):
    """Whether the reference answers both alike, on the first one's inputs."""
    if original.op.is_random:
        return all(
            np.array_equal(value, traced.arguments.get(name, traced.op.defaults.get(name)))
            for name, value in original.arguments.items()
            if isinstance(value, int | float | str | list)
            and name not in ("seed", *original.tensors)
        )
    if isinstance(rate := original.arguments.get("learning_rate"), float):
        traced = replace(traced, arguments={**traced.arguments, "learning_rate": rate})
    inputs = original.inputs()
    if inputs.keys() != traced.tensors.keys():
        inputs = dict(zip(traced.tensors, inputs.values(), strict=True))
    ours = PreparedCase(traced, target, inputs).outputs
    theirs = PreparedCase(original, target).outputs
    return all(
        a.shape == b.shape and np.allclose(a, b, equal_nan=True)
        for a, b in zip(ours, theirs, strict=False)
    )


def shapes_in(case):
    return sorted((each.shape, each.dtype or case.dtype) for each in case.tensors.values())


def outcome_of(original, tally, catalog, target):
    traced = [named_case(each, catalog) for each in tally.cases]
    for each in traced:
        _ = PreparedCase(each, target).output_dtypes  # It raises unless the values are valid.
    alike = [each for each in traced if shapes_in(each) == shapes_in(original)]
    own = [each for each in alike if each.op is original.op]
    if any(gives_the_same(original, each, target) for each in own or alike):
        return "same"
    if tally.unexpressed:
        return "not expressed"
    # A spelling may be made of several calls, which are each read as what they are.
    return "different" if alike and len(traced) == 1 else "parts"


def main(runtime, most, *names):
    warnings.simplefilter("ignore")
    framework = importlib.import_module(runtime)
    hooks = importlib.import_module(f"opfarm_runner.tracing.{runtime}_hooks")
    log, catalog, target = MemoryLog(), load_catalog(), Target(runtime, "eager")
    hooks.CallLog = lambda *_: log
    hooks.install("")
    translator = Translator(catalog, runtime, "")
    scope = {**COMMON_SCOPE, runtime: framework, "F": framework.nn.functional, "device": "cpu"}
    upload = framework.to_tensor if runtime == "paddle" else framework.tensor
    found = defaultdict(list)
    for op in [catalog.ops[name] for name in names] or catalog.ops.values():
        for case in cases_to_try(op, target, int(most)) if runtime in op.runtimes else ():
            try:
                inputs = {
                    name: array if case.tensors[name].is_host else upload(array)
                    for name, array in case.inputs().items()
                }
                log.outermost.clear()
                eval(case.call_on(target), scope | inputs)
            except Exception:  # The CPU has no such kernel.
                continue
            tally = tally_of(log.outermost, translator)
            read = [*tally.cases, *(" -- ".join(each) for each in tally.unexpressed)]
            try:
                outcome = outcome_of(case, tally, catalog, target)
            except Exception as error:
                outcome, read = "invalid", [*read, repr(error)]
            found[outcome].append([op.name, case.id, read])
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
