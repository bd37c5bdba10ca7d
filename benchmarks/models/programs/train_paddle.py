"""Trains one of four models for a few steps on random data, with Paddle."""

from typing import Any

import paddle
import paddle.nn.functional as F  # noqa: N812
from paddle import nn
from training import (
    BATCH,
    CLASSES,
    GATE_WIDTH,
    HEADS,
    IMAGE,
    KEY_HEADS,
    LAYERS,
    TOKENS,
    VOCABULARY,
    WIDTH,
    options,
    train,
)

HEAD = WIDTH // HEADS


class Encoder(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, activation="gelu")
        self.layers = nn.TransformerEncoder(layer, LAYERS)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens: Any) -> Any:
        x = self.words(tokens) + self.places(paddle.arange(TOKENS))
        padding = (tokens == 0).astype("float32").unsqueeze([1, 2]) * -1e4
        return self.head(self.layers(x, padding).mean(axis=1))


class RMSNorm(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        ones = nn.initializer.Constant(1.0)
        self.weight = self.create_parameter([WIDTH], default_initializer=ones)

    def forward(self, x: Any) -> Any:
        return x * paddle.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.weight


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + paddle.concat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], axis=-1) * sin


def projection(inputs: int, outputs: int) -> Any:
    return nn.Linear(inputs, outputs, bias_attr=False)


class DecoderLayer(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.gate_norm = RMSNorm(), RMSNorm()
        self.query, self.out = projection(WIDTH, WIDTH), projection(WIDTH, WIDTH)
        self.key, self.value = (projection(WIDTH, KEY_HEADS * HEAD) for _ in range(2))
        self.gate, self.up = (projection(WIDTH, GATE_WIDTH) for _ in range(2))
        self.down = projection(GATE_WIDTH, WIDTH)

    def forward(self, x: Any, cos: Any, sin: Any) -> Any:
        h = self.attention_norm(x)
        q, k, v = (
            each(h).reshape([BATCH, TOKENS, -1, HEAD])
            for each in (self.query, self.key, self.value)
        )
        q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        k, v = (paddle.repeat_interleave(each, HEADS // KEY_HEADS, axis=2) for each in (k, v))
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.flatten(2))
        h = self.gate_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.LayerList(DecoderLayer() for _ in range(LAYERS))
        self.norm, self.head = RMSNorm(), projection(WIDTH, VOCABULARY)

    def forward(self, tokens: Any) -> Any:
        rates = 1.0 / 10000.0 ** (paddle.arange(0, HEAD, 2, dtype="float32") / HEAD)
        angles = paddle.outer(paddle.arange(TOKENS, dtype="float32"), rates)
        angles = paddle.concat([angles, angles], axis=-1)[None, :, None, :]
        x, cos, sin = self.words(tokens), angles.cos(), angles.sin()
        for layer in self.layers:
            x = layer(x, cos, sin)
        return self.head(self.norm(x)).reshape([-1, VOCABULARY])


def batch(name: str) -> tuple[Any, Any]:
    if name == "llama":
        tokens = paddle.randint(0, VOCABULARY, [BATCH, TOKENS + 1])
        return tokens[:, :-1], tokens[:, 1:].reshape([-1])
    labels = paddle.randint(0, CLASSES, [BATCH])
    if name == "encoder":
        return paddle.randint(0, VOCABULARY, [BATCH, TOKENS]), labels
    return paddle.randn([BATCH, 3, IMAGE, IMAGE]), labels


def main() -> None:
    chosen = options()
    paddle.seed(0)
    models = {
        "resnet50": paddle.vision.models.resnet50,
        "mobilenet": paddle.vision.models.mobilenet_v2,
        "encoder": Encoder,
        "llama": Llama,
    }
    model = models[chosen.model]()
    rate = paddle.optimizer.lr.CosineAnnealingDecay(1e-3, T_max=100)
    if chosen.model in ("encoder", "llama"):
        clip = nn.ClipGradByGlobalNorm(1.0)
        optimizer = paddle.optimizer.AdamW(rate, parameters=model.parameters(), grad_clip=clip)
    else:
        optimizer = paddle.optimizer.Momentum(rate, 0.9, model.parameters(), weight_decay=1e-4)

    def step() -> float:
        inputs, labels = batch(chosen.model)
        with paddle.amp.auto_cast(chosen.amp, dtype="bfloat16"):
            loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        return float(loss)

    train(step, chosen.steps)


if __name__ == "__main__":
    main()
