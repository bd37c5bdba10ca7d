"""The optimizers. A case for torch names an `implementation`, and a case for Paddle does not."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from opfarm_ops.authoring import (
    NO_CALL,
    OMITTED,
    Convention,
    DType,
    Op,
    Samples,
    normal,
    positive,
    refused,
    uniform,
)
from opfarm_ops.families.optimizers import rules
from opfarm_ops.families.optimizers.optimizer import BUDGET, Optimizer
from opfarm_ops.families.optimizers.paddle_calls import PaddleCalls
from opfarm_ops.families.optimizers.samples import Choices, paddle_samples, torch_samples
from opfarm_ops.families.optimizers.torch_calls import TorchCalls

# In a half type, Paddle's other optimizers need master weights.
_RUN_WITHOUT_MASTER = (rules.sgd, rules.momentum, rules.adam)
_NOT_FUSED = ("single", "foreach")
_NOT_IN_PIR = Convention(
    "Paddle's optimizers put no merged or fused operator into a PIR program",
    on="paddle:static",
    absent=True,
)


def _op(
    paddle: PaddleCalls,
    torch: TorchCalls | None,
    choices: Choices,
    conventions: Sequence[Convention] = (),
) -> Op:
    optimizer = paddle.optimizer

    def samples(dtype: DType) -> Samples:
        needs_master = optimizer.rules[-1] not in _RUN_WITHOUT_MASTER
        yield from paddle_samples(paddle, choices, dtype, needs_master)
        yield from torch_samples(torch, choices, dtype) if torch else ()

    return Op(
        optimizer.name,
        optimizer.reference(),
        samples,
        result=lambda dtype, **arguments: optimizer.output_dtypes(arguments, dtype),
        budget=BUDGET,
        conventions=[*conventions, *[_NOT_IN_PIR] * optimizer.is_merged],
        paddle=partial(PaddleCalls.function, paddle),
        legacy=partial(PaddleCalls.operator, paddle),
        lite=NO_CALL,
        torch=partial(TorchCalls.call, torch) if torch else None,
    )


# Some options are fractions that float32 holds, so that they leave a float64 cell no slack.
_EPSILONS = [OMITTED, 0.125]
_BETAS = {"beta1": [OMITTED, 0.5, 0.0], "beta2": [OMITTED, 0.75], "epsilon": _EPSILONS}
_COMMON_KEYWORDS = "lr=learning_rate, weight_decay=l2_decay"


def _sgd() -> Op:
    sgd = Optimizer("sgd", (rules.sgd,))
    keywords = f"{_COMMON_KEYWORDS}, momentum=0.0, dampening=0.0, nesterov=False"
    return _op(
        PaddleCalls(sgd, "param learning_rate grad master_param", "multi_precision"),
        TorchCalls(sgd, "sgd", "velocity", keywords),
        Choices(),
    )


def _momentums() -> list[Op]:
    momentum = Optimizer("momentum", (rules.momentum,), {"velocity": normal})
    merged = replace(momentum, name="merged_momentum", is_merged=True)
    paddle = PaddleCalls(
        momentum,
        "param grad velocity learning_rate master_param",
        "mu use_nesterov regularization_method regularization_coeff multi_precision rescale_grad",
    )
    keywords = f"{_COMMON_KEYWORDS}, momentum=mu, dampening=dampening, nesterov=use_nesterov"
    torch = TorchCalls(momentum, "sgd", "velocity", keywords)
    options = {"mu": [OMITTED, 0.5], "use_nesterov": [OMITTED, True]}
    either: list[dict[str, Any]] = [{"rescale_grad": 0.25}, {"dampening": 0.25, "steps": 2}]

    def decaying(method: object, coeff: object) -> list[dict[str, Any]]:
        decay = {"regularization_method": method, "regularization_coeff": coeff}
        return [decay, {**decay, "use_nesterov": True, "steps": 3}]

    alone = [*decaying("l2_decay", 0.25), {"regularization_coeff": 0.25}]
    in_lists = decaying(["l2_decay", "", "l2_decay"], [0.25, 0.5, 0.125])
    # With one rate for all, Paddle takes a path of its own.
    one_rate = {"learning_rate": [uniform(0.25, 0.5)]}
    in_lists += [one_rate, {**one_rate, "use_nesterov": True}, {**one_rate, "rescale_grad": 0.25}]
    return [
        _op(paddle, torch, Choices(options, [*either, *alone])),
        _op(
            replace(paddle, optimizer=merged),
            replace(torch, optimizer=merged, implementations=("foreach", "fused")),
            Choices(options, [*either, *in_lists]),
        ),
    ]


def _adam_op(paddle: PaddleCalls, torch: TorchCalls, choices: Choices) -> Op:
    conventions = [
        Convention(
            "Paddle's documented formula adds epsilon before it corrects the bias",
            on="paddle",
            also=paddle.optimizer.reference(corrects_epsilon=True),
        ),
        refused(
            "Paddle's AdamW refuses lr_ratio on the CPU",
            "paddle@cpu",
            lambda lr_ratio=1.0: lr_ratio != 1,
        ),
    ]
    options = {**_BETAS, "moment2_max": [OMITTED, positive], **choices.in_pairs}
    # lazy_mode is for sparse gradients, and must change nothing here.
    alone = [*choices.alone, {"use_global_beta_pow": True, "steps": 2}, {"lazy_mode": True}]
    return _op(paddle, torch, Choices(options, alone), conventions)


def _adams() -> list[Op]:
    moments = {"moment1": normal, "moment2": positive, "moment2_max": positive}
    adam = Optimizer("adam", (rules.adam,), moments, ("beta1_pow", "beta2_pow"))
    adamw = replace(adam, name="adamw", rules=(rules.decoupled_decay, rules.adam))
    merged = replace(adam, name="merged_adam", is_merged=True)
    fused = replace(
        merged,
        name="fused_adam",
        rules=(rules.fused_decay, rules.adam),
        has_one_rate=True,
        has_plural_slots=True,
    )

    inputs = "param grad learning_rate moment1 moment2 moment2_max beta1_pow beta2_pow master_param"
    last = "multi_precision use_global_beta_pow amsgrad"

    def paddle(optimizer: Optimizer, attributes: str) -> PaddleCalls:
        return PaddleCalls(
            optimizer, f"{inputs} skip_update", f"beta1 beta2 epsilon {attributes} {last}"
        )

    def torch(optimizer: Optimizer, function: str, keywords: str) -> TorchCalls:
        keywords += ", beta1=beta1, beta2=beta2, eps=epsilon"
        return TorchCalls(optimizer, function, "moment1 moment2 moment2_max step", keywords)

    sparse = "lazy_mode min_row_size_to_use_multithread"
    decoupled = "lr=learning_rate * lr_ratio, weight_decay=coeff if with_decay else 0.0"
    fused_decay = "lr=learning_rate, weight_decay=weight_decay if use_adamw else 0.0"
    decay = {"with_decay": True, "coeff": 0.5}
    return [
        _adam_op(paddle(adam, sparse), torch(adam, "adam", _COMMON_KEYWORDS), Choices()),
        _adam_op(
            paddle(adamw, f"lr_ratio coeff with_decay {sparse}"),
            torch(adamw, "adamw", decoupled),
            Choices(
                {"with_decay": [True, OMITTED], "coeff": [OMITTED, 0.5]},
                [{"lr_ratio": 0.5}, {"lr_ratio": 0.5, **decay}],
            ),
        ),
        _adam_op(
            PaddleCalls(merged, inputs, f"beta1 beta2 epsilon {last}"),
            replace(torch(merged, "adam", _COMMON_KEYWORDS), implementations=("foreach",)),
            Choices(),
        ),
        _adam_op(
            paddle(fused, "chunk_size weight_decay use_adamw"),
            replace(torch(fused, "adamw", fused_decay), implementations=("fused",)),
            Choices(
                {"use_adamw": [True], "weight_decay": [0.5, OMITTED], "chunk_size": [OMITTED, 32]},
                [{"moment2_max": positive, "steps": 3}],
            ),
        ),
    ]


def _adagrad() -> Op:
    adagrad = Optimizer("adagrad", (rules.adagrad,), {"moment": positive})
    keywords = f"{_COMMON_KEYWORDS}, lr_decay=0.0, eps=epsilon"
    return _op(
        PaddleCalls(
            adagrad, "param grad moment learning_rate master_param", "epsilon multi_precision"
        ),
        TorchCalls(adagrad, "adagrad", "moment step", keywords),
        Choices({"epsilon": _EPSILONS}),
    )


def _adadelta() -> Op:
    averages = "avg_squared_grad avg_squared_update"
    adadelta = Optimizer("adadelta", (rules.adadelta,), dict.fromkeys(averages.split(), positive))
    inputs = f"param grad {averages} learning_rate master_param"
    keywords = f"{_COMMON_KEYWORDS}, rho=rho, eps=epsilon"
    return _op(
        PaddleCalls(adadelta, inputs, "rho epsilon multi_precision"),
        TorchCalls(adadelta, "adadelta", f"{averages} step", keywords, _NOT_FUSED),
        Choices({"rho": [OMITTED, 0.5], "epsilon": _EPSILONS}),
    )


def _rmsprop() -> Op:
    # The square of any of these means is below each mean square, as it is in training.
    moments = {"moment": normal, "mean_square": uniform(0.5, 4), "mean_grad": uniform(-0.5, 0.5)}
    rmsprop = Optimizer("rmsprop", (rules.rmsprop,), moments)
    inputs = "param mean_square grad moment learning_rate mean_grad master_param"
    keywords = f"{_COMMON_KEYWORDS}, alpha=decay, eps=epsilon, momentum=momentum, centered=centered"
    options = {"decay": [OMITTED, 0.75], "momentum": [OMITTED, 0.5], "centered": [OMITTED, True]}
    reason = "torch adds epsilon to the root, and keeps the rate out of the momentum"
    return _op(
        PaddleCalls(rmsprop, inputs, "epsilon decay momentum centered multi_precision"),
        TorchCalls(rmsprop, "rmsprop", "mean_square mean_grad moment step", keywords, _NOT_FUSED),
        Choices({**options, "epsilon": _EPSILONS}),
        [Convention(reason, on="torch", reference=rmsprop.reference(as_in_torch=True))],
    )


def _adamax() -> Op:
    moments = {"moment": normal, "inf_norm": positive}
    adamax = Optimizer("adamax", (rules.adamax,), moments, may_skip_nan=True)
    inputs = "param grad learning_rate moment inf_norm beta1_pow master_param"
    keywords = f"{_COMMON_KEYWORDS}, beta1=beta1, beta2=beta2, eps=epsilon"
    reason = "torch adds epsilon to the gradient's size, and not to the decayed norm"
    return _op(
        PaddleCalls(adamax, inputs, "beta1 beta2 epsilon multi_precision"),
        TorchCalls(adamax, "adamax", "moment inf_norm step", keywords, _NOT_FUSED),
        Choices(_BETAS),
        [Convention(reason, on="torch", reference=adamax.reference(as_in_torch=True))],
    )


def _lamb() -> Op:
    moments = {"moment1": normal, "moment2": positive}
    lamb = Optimizer(
        "lamb",
        (rules.lamb,),
        moments,
        ("beta1_pow", "beta2_pow"),
        may_skip_nan=True,
        takes_norms=True,
    )
    inputs = "param grad learning_rate moment1 moment2 beta1_pow beta2_pow master_param skip_update"
    options = {**_BETAS, "weight_decay": [OMITTED, 0.0, 0.25], "always_adapt": [OMITTED, True]}
    return _op(
        PaddleCalls(lamb, inputs, "weight_decay beta1 beta2 epsilon always_adapt multi_precision"),
        None,
        Choices(options),
    )


OPS = [_sgd(), *_momentums(), *_adams(), _adagrad(), _adadelta(), _rmsprop(), _adamax(), _lamb()]
