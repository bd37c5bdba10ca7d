"""Paddle's calls of an optimizer. Its operators change their inputs, so they are given copies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from opfarm_ops.authoring import DType, Target, as_list, selects
from opfarm_ops.families.optimizers.expressions import appended, copy_of, ending_in, names_of
from opfarm_ops.families.optimizers.optimizer import Arguments, Optimizer, moment_dtype

# By name, the text of each in a call.
Sources = dict[str, str]

_AMSGRAD = ("moment2_max", "amsgrad")
# Attributes that say whether an input is given.
_FLAGS = {"multi_precision": "master_param", "amsgrad": "moment2_max"}
_FIXED = {"min_row_size_to_use_multithread": "1000"}
_FOR_EACH_PARAMETER = ("regularization_method", "regularization_coeff")
_PLURAL_SLOTS = {
    "Param": "Params",
    "Grad": "Grads",
    "Moment1": "Moments1",
    "Moment2": "Moments2",
    "Moment2Max": "Moments2Max",
    "Beta1Pow": "Beta1Pows",
    "Beta2Pow": "Beta2Pows",
    "MasterParam": "MasterParams",
}


@dataclass(frozen=True)
class PaddleCalls:
    """`inputs` and `attributes` are in the order of the operator's function in `_C_ops`."""

    optimizer: Optimizer
    inputs: str
    attributes: str

    @property
    def names(self) -> tuple[str, ...]:
        """Of the arguments that the newest release takes."""
        return ("grads", *self.inputs.split(), *self.attributes.split())

    def function(self, dtype: DType, target: Target, **arguments: Any) -> str | None:
        if not self._has_call(arguments, dtype, target):
            return None
        attributes = self._attributes(arguments, target).values()
        steps = [
            f"paddle._C_ops.{self.optimizer.name}_({', '.join([*inputs.values(), *attributes])})"
            for inputs in self._inputs_of_steps(arguments, target)
        ]
        # The runner checks where a kernel runs if an output comes from its results.
        steps[-1] = f"new_param := {steps[-1]}[0]"
        return self._on_copies(steps, arguments)

    def operator(self, dtype: DType, target: Target, **arguments: Any) -> str | None:
        """In the old IR, an operator is told to write to the variables that it reads."""
        if not self._has_call(arguments, dtype, target):
            return None
        outputs = {f"{self._slot(name)}Out": new for name, new in self._copies(arguments).items()}
        steps = [
            appended(
                self.optimizer.name,
                {self._slot(name): each for name, each in inputs.items() if each != "None"},
                outputs,
                self._attributes(arguments, target),
            )
            for inputs in self._inputs_of_steps(arguments, target)
        ]
        return self._on_copies(steps, arguments)

    def _copies(self, arguments: Arguments) -> Sources:
        return {name: f"new_{name}" for name in self.optimizer.state_in(arguments)}

    def _on_copies(self, steps: list[str], arguments: Arguments) -> str:
        copies = self._copies(arguments).items()
        copying = [f"{new} := {copy_of(name, arguments[name])}" for name, new in copies]
        return ending_in(copying + steps, {new: arguments[name] for name, new in copies})

    def _inputs_of_steps(self, arguments: Arguments, target: Target) -> Iterator[Sources]:
        names = _in_release(self.inputs.split(), target)
        inputs = {name: "None" if arguments.get(name) is None else name for name in names}
        for at, grad in enumerate(arguments["grads"]):
            yield inputs | self._copies(arguments) | {"grad": names_of(f"grads_{at}", grad)}

    def _has_call(self, arguments: Arguments, dtype: DType, target: Target) -> bool:
        given = (each for name in self.inputs.split() for each in as_list(arguments.get(name)))
        if any(isinstance(each, int | float) for each in given):
            return False  # An input is a tensor, even the learning rate.
        moments = [n for n in self.optimizer.moments if arguments[n] is not None]
        dtypes = {each.dtype or dtype for name in moments for each in as_list(arguments[name])}
        is_consistent = dtypes <= {moment_dtype(arguments, dtype)}
        if len({isinstance(arguments.get(name), list) for name in _FOR_EACH_PARAMETER}) > 1:
            return False
        return is_consistent and self.optimizer.sets_only(
            _in_release(self.names, target), arguments
        )

    def _attributes(self, arguments: Arguments, target: Target) -> Sources:
        def source(name: str) -> str:
            if name in _FLAGS:
                return str(arguments[_FLAGS[name]] is not None)
            is_list = self.optimizer.is_merged and name in _FOR_EACH_PARAMETER
            return "[]" if is_list and not arguments[name] else _FIXED.get(name, name)

        return {name: source(name) for name in _in_release(self.attributes.split(), target)}

    def _slot(self, name: str) -> str:
        slot = name.title().replace("_", "")
        return _PLURAL_SLOTS.get(slot, slot) if self.optimizer.has_plural_slots else slot


def _in_release(names: Sequence[str], target: Target) -> list[str]:
    """AMSGrad came with Paddle 3."""
    return [name for name in names if not (name in _AMSGRAD and selects("paddle<3", target))]
