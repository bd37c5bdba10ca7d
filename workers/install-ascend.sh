#!/bin/sh
# Installs frameworks for Ascend, and what they and CANN's compiler need but do not declare.
#   sh install-ascend.sh PYTHON REQUIREMENT...
# PIP_EXTRA_INDEX_URL names the indexes of packages that PyPI does not have.
set -eu
[ $# -ge 2 ] || { echo "usage: sh $0 PYTHON REQUIREMENT..." >&2; exit 2; }
python=$1
shift

# In one call, so that no framework can bring numpy 2.
"$python" -m pip install --requirement "$(dirname "$0")/requirements-ascend.txt" "$@" || {
    echo "pip failed; its reason is above. Two packages are not on PyPI: torch's +cpu build, which" \
        "torch-npu needs on x86_64, and paddle-custom-npu. Name PyTorch's index of CPU builds, or" \
        "Paddle's, in PIP_EXTRA_INDEX_URL (for Compose, in OPFARM_ASCEND_INDEXES)." >&2
    exit 1
}

# The plug-ins need the host's driver, which an image lacks. `opfarm doctor` imports them later.
TORCH_DEVICE_BACKEND_AUTOLOAD=0 "$python" - <<'CHECK'
import importlib.util

if importlib.util.find_spec("torch_npu"):
    import torch

    if torch.version.cuda:
        raise SystemExit(f"torch-npu extends torch's CPU build, and {torch.__version__} is for CUDA")
CHECK
