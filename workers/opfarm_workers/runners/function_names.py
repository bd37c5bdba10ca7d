"""One short name for a C++ function, whatever types it was compiled for."""

import re

_MOST_CHARS = 200
# Symbol versions, ABI tags, and the parts and copies that a compiler makes of a function.
_DECORATIONS = re.compile(r"@.*| \[clone .*|\[abi:\w+\]|\(anonymous namespace\)::|(?<=\w)\.\w.*")
# These hold brackets that pair with nothing, or a space that does not end a return type.
_OPERATOR = re.compile(r"\boperator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| \w+)")
_LAMBDA = re.compile(r"::(?:\{lambda|\$_\d|'lambda).*")
_QUALIFIERS = re.compile(r" (?:const|volatile|&+)(?=$| |::)")
_BRACKETED = re.compile(r"<[^<>()]*>|\([^()]*\)")


def plain_name(symbol: str) -> str:
    """`ns::Kernel` for `void ns::Kernel<float>(int)`, and for any lambda inside it."""
    operators: list[str] = []

    def set_aside(match: re.Match[str]) -> str:
        operators.append(match[0])
        return f"\0{len(operators) - 1}\0"

    name, removed = _OPERATOR.sub(set_aside, _DECORATIONS.sub("", symbol)), 1
    while removed:
        name, removed = _BRACKETED.subn("", name)
    words = _QUALIFIERS.sub("", _LAMBDA.sub("", name)).split()
    name = words[-1] if words else symbol
    return re.sub(r"\0(\d+)\0", lambda match: operators[int(match[1])], name)[:_MOST_CHARS]
