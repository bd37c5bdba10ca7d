"""Runs an optimizer's rules over several steps and parameters, with or without master weights."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from opfarm_ops.authoring import (
    FORMATS,
    HALVES,
    LEAST_CUT,
    Array,
    Budget,
    DType,
    Formula,
    Scope,
    Values,
    as_list,
    in_blocks,
    require,
)
from opfarm_ops.families.optimizers.inexact import Inexact
from opfarm_ops.families.optimizers.rules import State, prepared_gradient

Arguments = Mapping[str, Any]

# These hold one number, where the other tensors have the shape of their parameter.
SCALARS = ("learning_rate", "beta1_pow", "beta2_pow", "step")
# Arguments that no rule names. The last three choose a kernel's path, and change no value.
_COMMON = {
    "master_param": None,
    "skip_update": None,
    "step": None,
    "implementation": None,
    "lazy_mode": False,
    "chunk_size": 65_536,
}


class Outputs(list[Array]):
    """`scales` has the error allowed in each, in units of its dtype's `eps`."""

    def __init__(self) -> None:
        self.scales: list[Array] = []


BUDGET = Budget(
    ulps=1,
    scale=lambda out: out.scales,
    reason="each step of the formula is rounded, and the errors are carried from update to update",
)


@dataclass(frozen=True)
class Optimizer:
    """A case has one of `grads` for each step, and its outputs are the state after the last.

    `rules` are applied in turn. `moments` gives the values that each has in mid-training, and
    `powers` names those powers of the betas that are state too.
    """

    name: str
    rules: tuple[Formula, ...]
    moments: Mapping[str, Values] = field(default_factory=dict)
    powers: tuple[str, ...] = ()
    # It takes a list of parameters, and so a list for each part of their state.
    is_merged: bool = False
    # Its list of parameters has one learning rate, which is not in a list.
    has_one_rate: bool = False
    # Its operator in Paddle's old IR names its slots in the plural.
    has_plural_slots: bool = False
    # It puts a gradient through a maximum or a comparison, which may skip NaN.
    may_skip_nan: bool = False
    # Each element's update depends on the others, through a norm.
    takes_norms: bool = False

    @cached_property
    def state(self) -> tuple[str, ...]:
        """In the order of the outputs. A case need not have them all."""
        return ("param", *self.moments, *self.powers, "master_param", "step")

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of every argument. A required one has `inspect.Parameter.empty`."""
        signatures = map(inspect.signature, (prepared_gradient, *self.rules))
        named = {
            "grads" if name == "grad" else name: parameter.default
            for signature in signatures
            for name, parameter in signature.parameters.items()
            if parameter.kind is not parameter.KEYWORD_ONLY
        }
        return named | _COMMON

    def reference(self, **variation: bool) -> Formula:
        """`variation` is for the rules' keyword-only arguments."""

        def reference(dtype: DType, **arguments: Any) -> Outputs:
            return self._outputs({**self.defaults, **arguments, **variation}, dtype)

        named = {"dtype": inspect.Parameter.empty, **self.defaults}
        kind = inspect.Parameter.KEYWORD_ONLY
        reference.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [inspect.Parameter(name, kind, default=default) for name, default in named.items()]
        )
        return reference

    def state_in(self, arguments: Arguments) -> list[str]:
        return [name for name in self.state if arguments.get(name) is not None]

    def output_dtypes(self, arguments: Arguments, dtype: DType) -> list[DType]:
        tensors = (each for name in self.state_in(arguments) for each in as_list(arguments[name]))
        return [tensor.dtype or dtype for tensor in tensors]

    def sets_only(self, names: Collection[str], arguments: Arguments) -> bool:
        """Whether all other arguments have their defaults."""
        others = arguments.keys() - names
        return all(arguments[name] == self.defaults.get(name) for name in others)

    def _outputs(self, arguments: Arguments, dtype: DType) -> Outputs:
        count = len(arguments["param"]) if self.is_merged else 1
        each = (_part(arguments, at, count) for at in range(count))
        states = [self._trained(one, dtype) for one in (each if self.is_merged else [arguments])]
        outputs = Outputs()
        for name in self.state_in(arguments):
            for before, state in zip(as_list(arguments[name]), states, strict=True):
                after = state[name]
                outputs.append(np.reshape(after.value, before.shape))
                outputs.scales.append(
                    after.error / FORMATS[dtype if name == "param" else after.dtype].eps
                )
        return outputs

    def _trained(self, arguments: Arguments, dtype: DType) -> State:
        self._check_shapes(arguments)
        if self.takes_norms or arguments["param"].size < LEAST_CUT:
            return self._trained_at_once(arguments, dtype)
        names = [name for name in self.state_in(arguments) if name not in SCALARS]
        last: State = {}

        def trained(*blocks: Array) -> list[Array]:
            given = dict(zip(names, blocks, strict=False), grads=list(blocks[len(names) :]))
            last.update(self._trained_at_once({**arguments, **given}, dtype))
            return [part for name in names for part in (last[name].value, last[name].error)]

        found = iter(in_blocks(trained, *(arguments[name] for name in names), *arguments["grads"]))
        return last | {name: Inexact(next(found), next(found), last[name].dtype) for name in names}

    def _trained_at_once(self, arguments: Arguments, dtype: DType) -> State:
        working = moment_dtype(arguments, dtype)
        numbers = {name: _number(name, each, working) for name, each in arguments.items()}
        state = {name: numbers[name] for name in self.state_in(arguments)}
        if np.any(arguments["skip_update"]):
            return state
        for at, grad in enumerate(arguments["grads"]):
            if "master_param" in state:
                state["param"] = state["master_param"]
            elif at and working is not dtype:
                state["param"] = state["param"].stored_in(dtype)
            state = self._stepped(state, numbers | {"grad": Inexact(grad, 0.0, working)})
        return state

    def _stepped(self, state: State, numbers: dict[str, Any]) -> State:
        known = numbers | state
        if step := state.get("step"):
            known["step"] = Inexact(step.value + 1, 0.0, step.dtype)
        for rule in (prepared_gradient, *self.rules):
            known |= Scope(known, {}, {})(rule)
        return {name: known["param" if name == "master_param" else name] for name in state}

    def _check_shapes(self, arguments: Arguments) -> None:
        def given(names: Iterable[str]) -> list[Any]:
            return [arguments[name] for name in names if arguments.get(name) is not None]

        tensors = [*given(("param", "master_param", *self.moments)), *arguments["grads"]]
        require(arguments["grads"], "there is a gradient for at least one step")
        require(len({each.shape for each in tensors}) == 1, "all have their parameter's shape")
        require(all(np.size(each) == 1 for each in given(SCALARS)), "a scalar has one element")


def scalar_dtype(dtype: DType) -> DType:
    return DType.FLOAT32 if dtype in HALVES else dtype


def moment_dtype(arguments: Arguments, dtype: DType) -> DType:
    """Paddle keeps float32 moments beside master weights, and in Adam even without them."""
    is_mixed = any(arguments.get(name) is not None for name in ("master_param", "beta2_pow"))
    return scalar_dtype(dtype) if is_mixed else dtype


def _part(arguments: Arguments, at: int, count: int) -> Arguments:
    """The arguments of one parameter in a list. They may all share one learning rate."""

    def part(name: str, argument: Any) -> Any:
        if not isinstance(argument, list):
            return argument
        is_shared = name == "learning_rate" and len(argument) == 1
        require(is_shared or len(argument) == count, f"{name} has an item for each parameter")
        return argument[0 if is_shared else at]

    parts = {name: part(name, each) for name, each in arguments.items() if name != "grads"}
    return parts | {"grads": [part("grads", step) for step in arguments["grads"]]}


def _number(name: str, argument: Any, working: DType) -> Any:
    if type(argument) in (int, float):
        return Inexact.attribute(argument, scalar_dtype(working))
    if isinstance(argument, np.ndarray):
        if name in SCALARS:
            return Inexact(argument.reshape(()), 0.0, scalar_dtype(working))
        return Inexact(argument, 0.0, working)
    return argument
