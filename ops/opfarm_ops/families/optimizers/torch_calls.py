"""torch's calls of an optimizer, through the functions that its `torch.optim` classes call."""

import re
from dataclasses import dataclass
from typing import Any

from opfarm_ops.families.optimizers.expressions import copy_of, ending_in, names_of
from opfarm_ops.families.optimizers.optimizer import Optimizer

_IMPLEMENTATIONS = {"single": "foreach=False", "foreach": "foreach=True", "fused": "fused=True"}
# A fused kernel also does the work of a loss scaler.
_ONLY_FUSED = {
    "skip_update": "found_inf=skip_update[0].float()",
    "rescale_grad": "grad_scale=torch.tensor(1 / rescale_grad, device=device)",
}


@dataclass(frozen=True)
class TorchCalls:
    """`state` names the lists that follow the parameters and gradients. `keywords` is source."""

    optimizer: Optimizer
    function: str
    state: str
    keywords: str
    implementations: tuple[str, ...] = tuple(_IMPLEMENTATIONS)

    def names(self, implementation: str) -> set[str]:
        """Of the arguments that this implementation takes."""
        names = {"param", "grads", "implementation", "maximize"}
        names.update(self.state.split(), re.findall(r"\b\w+\b(?!=)", self.keywords))
        return names.union(_ONLY_FUSED if implementation == "fused" else ())

    def call(self, implementation: str | None, **arguments: Any) -> str | None:
        optimizer = self.optimizer
        if implementation not in self.implementations:
            return None
        if not isinstance(arguments["learning_rate"], float):
            return None
        if not optimizer.sets_only(self.names(implementation), arguments):
            return None

        def as_list(source: str) -> str:
            return source if optimizer.is_merged else f"[{source}]"

        scaling = [n for n in _ONLY_FUSED if arguments.get(n) != optimizer.defaults.get(n)]
        keywords = [self.keywords, "maximize=maximize", _IMPLEMENTATIONS[implementation]]
        if "moment2_max" in arguments:
            keywords.append(f"amsgrad={arguments['moment2_max'] is not None}")
        keywords += [_ONLY_FUSED[name] for name in scaling]
        state = {name: f"new_{name}" for name in optimizer.state_in(arguments)}
        steps = [f"{state[name]} := {as_list(copy_of(name, arguments[name]))}" for name in state]
        # torch leaves the unscaled gradient there, or Nesterov's direction.
        is_nesterov = implementation == "foreach" and arguments.get("use_nesterov")
        gradient_of = copy_of if "rescale_grad" in scaling or is_nesterov else names_of
        for at, grad in enumerate(arguments["grads"]):
            lists = [state["param"], as_list(gradient_of(f"grads_{at}", grad))]
            lists += [state.get(name, "[]") for name in self.state.split()]
            steps.append(f"torch.optim._functional.{self.function}({', '.join(lists + keywords)})")
        return ending_in(steps, {new: [] for new in state.values()})
