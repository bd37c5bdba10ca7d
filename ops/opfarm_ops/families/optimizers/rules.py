"""One step of each optimizer, for one parameter. A rule gives the state that it changes.

The names and defaults are those of Paddle's operators. Paddle keeps the powers of the betas as
state, where torch counts the `step`.
"""

from typing import Any

from opfarm_ops.families.optimizers.inexact import Inexact, maximum, moving_average, norm, sqrt

State = dict[str, Inexact]


def sgd(param: Inexact, grad: Inexact, learning_rate: Inexact) -> State:
    return {"param": param - learning_rate * grad}


def momentum(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    velocity: Inexact,
    mu: Any = 0.9,
    use_nesterov: bool = False,
    regularization_method: str = "",
    regularization_coeff: Any = 0.0,
    rescale_grad: Any = 1.0,
    dampening: Any = 0.0,
) -> State:
    grad = _scaled(grad, rescale_grad)
    if regularization_method == "l2_decay":
        grad += regularization_coeff * param
    velocity = mu * velocity + _scaled(grad, 1 - dampening)
    direction = grad + mu * velocity if use_nesterov else velocity
    return {"param": param - learning_rate * direction, "velocity": velocity}


def adagrad(
    param: Inexact, grad: Inexact, learning_rate: Inexact, moment: Inexact, epsilon: Any = 1e-6
) -> State:
    moment += grad * grad
    return {"param": param - learning_rate * grad / (sqrt(moment) + epsilon), "moment": moment}


def adadelta(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    avg_squared_grad: Inexact,
    avg_squared_update: Inexact,
    rho: Any = 0.95,
    epsilon: Any = 1e-6,
) -> State:
    avg_squared_grad = moving_average(avg_squared_grad, grad * grad, rho)
    update = sqrt(avg_squared_update + epsilon) / sqrt(avg_squared_grad + epsilon) * grad
    return {
        "param": param - learning_rate * update,
        "avg_squared_grad": avg_squared_grad,
        "avg_squared_update": moving_average(avg_squared_update, update * update, rho),
    }


def rmsprop(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    moment: Inexact,
    mean_square: Inexact,
    mean_grad: Inexact,
    epsilon: Any = 1e-10,
    decay: Any = 0.9,
    momentum: Any = 0.0,
    centered: bool = False,
    *,
    as_in_torch: bool = False,
) -> State:
    variance = mean_square = moving_average(mean_square, grad * grad, decay)
    if centered:
        mean_grad = moving_average(mean_grad, grad, decay)
        variance -= mean_grad * mean_grad
    if as_in_torch:
        direction = momentum * moment + grad / (sqrt(variance) + epsilon)
        update, moment = learning_rate * direction, direction if momentum.value else moment
    else:
        update = moment = momentum * moment + learning_rate * grad / sqrt(variance + epsilon)
    averages = {"mean_square": mean_square, "mean_grad": mean_grad}
    return {"param": param - update, "moment": moment, **averages}


def adam(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    moment1: Inexact,
    moment2: Inexact,
    moment2_max: Inexact | None = None,
    beta1_pow: Inexact | None = None,
    beta2_pow: Inexact | None = None,
    step: Inexact | None = None,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    epsilon: Any = 1e-8,
    use_global_beta_pow: bool = False,
    *,
    corrects_epsilon: bool = False,
) -> State:
    """With a `moment2_max`, it is AMSGrad."""
    moment1 = moving_average(moment1, grad, beta1)
    largest = moment2 = moving_average(moment2, grad * grad, beta2)
    state = {"moment1": moment1, "moment2": moment2}
    if moment2_max:
        largest = state["moment2_max"] = maximum(moment2_max, moment2)
    if beta1_pow and beta2_pow and not use_global_beta_pow:
        state |= {"beta1_pow": beta1_pow * beta1, "beta2_pow": beta2_pow * beta2}
    bias1, bias2 = _bias(beta1, beta1_pow, step), sqrt(_bias(beta2, beta2_pow, step))
    divisor = sqrt(largest) / bias2 + (epsilon / bias2 if corrects_epsilon else epsilon)
    return {"param": param - learning_rate / bias1 * moment1 / divisor, **state}


def decoupled_decay(
    param: Inexact,
    learning_rate: Inexact,
    lr_ratio: Any = 1.0,
    coeff: Any = 0.01,
    with_decay: bool = False,
) -> State:
    """What AdamW does before Adam's step."""
    learning_rate = _scaled(learning_rate, lr_ratio)
    decayed = param * (1 - learning_rate * coeff) if with_decay else param
    return {"param": decayed, "learning_rate": learning_rate}


def fused_decay(
    param: Inexact, learning_rate: Inexact, weight_decay: Any = 0.0, use_adamw: bool = False
) -> State:
    return {"param": param * (1 - learning_rate * weight_decay)} if use_adamw else {}


def adamax(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    moment: Inexact,
    inf_norm: Inexact,
    beta1_pow: Inexact | None = None,
    step: Inexact | None = None,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    epsilon: Any = 1e-8,
    *,
    as_in_torch: bool = False,
) -> State:
    """Paddle's operator leaves `beta1_pow` to its caller."""
    moment = moving_average(moment, grad, beta1)
    if as_in_torch:
        inf_norm = maximum(beta2 * inf_norm, abs(grad) + epsilon)
    else:
        inf_norm = maximum(beta2 * inf_norm + epsilon, abs(grad))
    update = learning_rate / _bias(beta1, beta1_pow, step) * moment / inf_norm
    return {"param": param - update, "moment": moment, "inf_norm": inf_norm}


def lamb(
    param: Inexact,
    grad: Inexact,
    learning_rate: Inexact,
    moment1: Inexact,
    moment2: Inexact,
    beta1_pow: Inexact,
    beta2_pow: Inexact,
    weight_decay: Any = 0.01,
    beta1: Any = 0.9,
    beta2: Any = 0.999,
    epsilon: Any = 1e-6,
    always_adapt: bool = False,
) -> State:
    moment1 = moving_average(moment1, grad, beta1)
    moment2 = moving_average(moment2, grad * grad, beta2)
    direction = moment1 / (1 - beta1_pow) / (sqrt(moment2 / (1 - beta2_pow)) + epsilon)
    direction += weight_decay * param
    size, length = norm(param), norm(direction)
    if (weight_decay.value > 0 or always_adapt) and size.value > 0 and length.value > 0:
        learning_rate *= size / length
    moments = {"moment1": moment1, "moment2": moment2}
    powers = {"beta1_pow": beta1_pow * beta1, "beta2_pow": beta2_pow * beta2}
    return {"param": param - learning_rate * direction, **moments, **powers}


def prepared_gradient(
    param: Inexact, grad: Inexact, maximize: bool = False, l2_decay: Any = 0.0
) -> State:
    """What each of torch's optimizers does first."""
    grad = -grad if maximize else grad
    return {"grad": grad + l2_decay * param if l2_decay.value else grad}


def _scaled(x: Inexact, factor: Inexact) -> Inexact:
    return x if factor.value == 1 else x * factor


def _bias(beta: Inexact, power: Inexact | None, step: Inexact | None) -> Inexact:
    """The share of a moment that comes from gradients, and not from its start at zero."""
    if power and not step:
        return 1 - power
    if step and not power:
        return 1 - beta**step
    raise ValueError("the arguments do not fit: give either the powers of the betas or the step")
