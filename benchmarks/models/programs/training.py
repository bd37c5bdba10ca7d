"""What the Paddle and the torch script share: the models' sizes, the options and the timed loop."""

import argparse
import time
from collections.abc import Callable

MODELS = ("resnet50", "mobilenet", "encoder", "llama")
BATCH, IMAGE, CLASSES = 2, 224, 1000
TOKENS, VOCABULARY, WIDTH, HEADS, LAYERS = 128, 4000, 256, 8, 4
KEY_HEADS, GATE_WIDTH = 2, 688


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--amp", action="store_true", help="compute in bfloat16")
    return parser.parse_args()


def train(step: Callable[[], float], steps: int) -> None:
    started = time.perf_counter()
    for at in range(steps):
        print(f"step {at}: loss {step()!r}")
    print(f"seconds in steps: {time.perf_counter() - started:.3f}")
