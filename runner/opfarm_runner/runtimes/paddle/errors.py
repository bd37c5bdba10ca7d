"""What Paddle's exceptions mean. Their types tell little, so this goes by their text."""

from __future__ import annotations

from opfarm_runner.protocol import Status

ERRORS = (
    (
        Status.NO_KERNEL,
        r"\(NotFound\) (?:The kernel `\w+` is not registered|Operator \(\w+\) does not have kernel)"
        r"|There are no kernels which are registered|Operator \"\w+\" has not been registered"
        r"|OneDNN works only for inference|MKL-DNN [\w ]+ supports only"  # the one bfloat16 kernel
        r"|float16 can only be used on"  # the old IR, which asks before it looks for a kernel
        r"|kernel output args \(0\) defs should equal",  # PIR, after finding no kernel
    ),
    (
        Status.REFUSED_BY_API,
        r"[Tt]he data type of '[^']+'(?: in .*)? must be|Check data type error for op"
        r"|The d(?:ata )?type of [\w ]+ must be one of|Value \d+ is not in enum container"
        r"|float\(\) argument must be .* not 'complex'|can't convert complex to float"
        r"|has no path for the old IR"
        # What only eager tensors have, and `to_static` can't convert.
        r"|pir\.Value' object has no attribute '[a-z]\w*_'|We only support '\w+\(\)' in dynamic"
        r"|In to_static mode, .* is a viewed Tensor"
        # What the old IR's decompositions turn down.
        r"|We only support axis = -1 in composite|We support [\w/]+ for full, but we got data type",
    ),
    (Status.OUT_OF_MEMORY, r"\(ResourceExhausted\)|ResourceExhaustedError|std::bad_alloc"),
)
