"""How the `sleepy` runtime spells its ops. `ceil` is wrong and `sign` crashes, on purpose."""

SPELLINGS = {
    "sleepy": {
        "abs": "np.abs(x)",
        "cos": "np.cos(x)",
        "exp": "np.exp(x)",
        "floor": "np.floor(x)",
        "neg": "np.negative(x)",
        "rsqrt": "1 / np.sqrt(x)",
        "sin": "np.sin(x)",
        "square": "np.square(x)",
        "ceil": "np.ceil(x) + 1",
        "sign": "abort(x)",
    }
}
