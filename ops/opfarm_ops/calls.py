"""A trial's call as data: it crosses to the runner, and is printed in a reproducing script."""

from collections.abc import Mapping
from dataclasses import dataclass

from opfarm_ops.arguments import tensors_in
from opfarm_ops.call_templates import fill, template_for
from opfarm_ops.cases import Case
from opfarm_ops.dtypes import Array
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target


@dataclass(frozen=True)
class Spelled:
    """The fields of the runner's `Call`, under the same names."""

    expression: str
    inputs: Mapping[str, Array]
    mode: str
    strided: tuple[str, ...]
    host: tuple[str, ...]
    wrt: tuple[str, ...]
    upstream: tuple[Array | None, ...]


def expression_of(case: Case, target: Target) -> str:
    scope = case.scope(target)
    template = template_for(case.op, target, scope)
    if template is None:
        raise ValueError(f"{target.runtime} has no {target.mode} call for {case.id}")
    return fill(template, target, scope)


def spell(trial: PreparedCase) -> Spelled:
    case = trial.case
    differentiated = tensors_in({name: case.arguments[name] for name in case.wrt})
    return Spelled(
        expression=expression_of(case, trial.target),
        inputs=trial.inputs,
        mode=trial.target.mode,
        strided=tuple(name for name, tensor in case.tensors.items() if tensor.is_strided),
        host=tuple(name for name, tensor in case.tensors.items() if tensor.is_host),
        wrt=tuple(name for name, _ in differentiated),
        upstream=trial.upstream if case.wrt else (),
    )
