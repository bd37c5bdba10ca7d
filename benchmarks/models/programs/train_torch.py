"""Trains one of four models for a few steps on random data, with torch."""

from typing import Any

import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn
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


def convolution(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> Any:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.relu = nn.ReLU(inplace=True)
        self.body = nn.Sequential(
            *(convolution(inputs, width, 1), self.relu),
            *(convolution(width, width, 3, stride), self.relu),
            convolution(width, 4 * width, 1),
        )
        keeps_shape = stride == 1 and inputs == 4 * width
        self.shortcut = nn.Identity() if keeps_shape else convolution(inputs, 4 * width, 1, stride)

    def forward(self, x: Any) -> Any:
        out = self.body(x)
        out += self.shortcut(x)
        return self.relu(out)


def resnet50() -> Any:
    layers, inputs = [convolution(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks, stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for at in range(blocks):
            layers.append(Bottleneck(inputs, width, 1 if at else stride))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, CLASSES))


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, growth: int) -> None:
        super().__init__()
        width, relu = inputs * growth, nn.ReLU6(inplace=True)
        self.body = nn.Sequential(
            *((convolution(inputs, width, 1), relu) if growth > 1 else ()),
            *(convolution(width, width, 3, stride, groups=width), relu),
            convolution(width, outputs, 1),
        )
        self.keeps_shape = stride == 1 and inputs == outputs

    def forward(self, x: Any) -> Any:
        return x + self.body(x) if self.keeps_shape else self.body(x)


def mobilenet() -> Any:
    layers, inputs = [convolution(3, 32, 3, 2), nn.ReLU6(inplace=True)], 32
    stages = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
    for outputs, blocks, stride in stages:
        for at in range(blocks):
            growth = 1 if outputs == 16 else 6
            layers.append(InvertedResidual(inputs, outputs, 1 if at else stride, growth))
            inputs = outputs
    layers += [convolution(320, 1280, 1), nn.ReLU6(inplace=True), nn.AdaptiveAvgPool2d(1)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.2), nn.Linear(1280, CLASSES))


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(TOKENS, WIDTH)
        layer = nn.TransformerEncoderLayer(
            WIDTH, HEADS, 4 * WIDTH, activation="gelu", batch_first=True
        )
        self.layers = nn.TransformerEncoder(layer, LAYERS)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(self, tokens: Any) -> Any:
        x = self.words(tokens) + self.places(torch.arange(TOKENS))
        return self.head(self.layers(x, src_key_padding_mask=tokens == 0).mean(dim=1))


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    return x * cos + torch.cat([-x[..., HEAD // 2 :], x[..., : HEAD // 2]], dim=-1) * sin


def projection(inputs: int, outputs: int) -> Any:
    return nn.Linear(inputs, outputs, bias=False)


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.gate_norm = nn.RMSNorm(WIDTH, 1e-6), nn.RMSNorm(WIDTH, 1e-6)
        self.query, self.out = projection(WIDTH, WIDTH), projection(WIDTH, WIDTH)
        self.key, self.value = (projection(WIDTH, KEY_HEADS * HEAD) for _ in range(2))
        self.gate, self.up = (projection(WIDTH, GATE_WIDTH) for _ in range(2))
        self.down = projection(GATE_WIDTH, WIDTH)

    def forward(self, x: Any, cos: Any, sin: Any) -> Any:
        h = self.attention_norm(x)
        q, k, v = (
            each(h).view(BATCH, TOKENS, -1, HEAD).transpose(1, 2)
            for each in (self.query, self.key, self.value)
        )
        q, k = rotated(q, cos, sin), rotated(k, cos, sin)
        k, v = (each.repeat_interleave(HEADS // KEY_HEADS, dim=1) for each in (k, v))
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).contiguous().flatten(2))
        h = self.gate_norm(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


class Llama(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.norm, self.head = nn.RMSNorm(WIDTH, 1e-6), projection(WIDTH, VOCABULARY)

    def forward(self, tokens: Any) -> Any:
        rates = 1.0 / 10000.0 ** (torch.arange(0, HEAD, 2).float() / HEAD)
        angles = torch.outer(torch.arange(TOKENS, dtype=torch.float32), rates)
        angles = torch.cat([angles, angles], dim=-1)
        x, cos, sin = self.words(tokens), angles.cos(), angles.sin()
        for layer in self.layers:
            x = layer(x, cos, sin)
        return self.head(self.norm(x)).view(-1, VOCABULARY)


def batch(name: str) -> tuple[Any, Any]:
    if name == "llama":
        tokens = torch.randint(0, VOCABULARY, (BATCH, TOKENS + 1))
        return tokens[:, :-1], tokens[:, 1:].reshape(-1)
    labels = torch.randint(0, CLASSES, (BATCH,))
    if name == "encoder":
        return torch.randint(0, VOCABULARY, (BATCH, TOKENS)), labels
    return torch.randn(BATCH, 3, IMAGE, IMAGE), labels


def main() -> None:
    chosen = options()
    torch.manual_seed(0)
    models = {"resnet50": resnet50, "mobilenet": mobilenet, "encoder": Encoder, "llama": Llama}
    model, is_text = models[chosen.model](), chosen.model in ("encoder", "llama")
    optimizer = (
        torch.optim.AdamW(model.parameters(), 1e-3)
        if is_text
        else torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4)
    )
    rate = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=100)

    def step() -> float:
        inputs, labels = batch(chosen.model)
        with torch.autocast("cpu", torch.bfloat16, enabled=chosen.amp):
            loss = F.cross_entropy(model(inputs), labels)
        loss.backward()
        if is_text:
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        rate.step()
        return float(loss.item())

    train(step, chosen.steps)


if __name__ == "__main__":
    main()
