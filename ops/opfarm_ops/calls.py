"""A case's call as a Python expression, in the words of one runtime."""

from opfarm_ops.call_templates import fill, template_for
from opfarm_ops.cases import Case
from opfarm_ops.targets import Target


def expression_of(case: Case, target: Target) -> str:
    scope = case.scope(target)
    template = template_for(case.op, target, scope)
    if template is None:
        raise ValueError(f"{target.runtime} has no {target.mode} call for {case.id}")
    return fill(template, case.op, target, scope)
