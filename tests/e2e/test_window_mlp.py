"""The window MLP, against its definition in PyTorch."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import Treadle
from runs import column
from safetensors.torch import load_file
from tiny_models import IDS, assert_same_logits, dump
from torch.nn import functional

CONFIG = {"model_type": "treadle_mlp", "vocab_size": 257, "context": 5, "embedding_size": 7, "hidden_sizes": [67, 45]}
ACTIVATIONS = {
    "sigmoid": torch.sigmoid,
    "relu": torch.relu,
    "relu2": lambda x: torch.relu(x) ** 2,
    "gelu": functional.gelu,
    "silu": functional.silu,
}


def train(treadle: Treadle, data: Path, run: Path, changes: dict[str, Any], *flags: object) -> Any:
    config = run.with_suffix(".json")
    config.write_text(json.dumps(CONFIG | changes))
    batch = ("--seq-len", 64, "--batch-size", 4)
    return treadle.json("train", "--config", config, "--data", data, "--tokenizer", "bytes", "-o", run, *batch, *flags)


def logits_of(weights: Any, config: dict[str, Any], ids: list[int]) -> Any:
    context = config["context"]
    rows = functional.pad(weights["embedding.weight"][ids], (0, 0, context - 1, 0))
    x = torch.stack([rows[first : first + context].flatten() for first in range(len(ids))])
    for index in range(len(config["hidden_sizes"])):
        x = functional.linear(x, weights[f"layers.{index}.weight"], weights[f"layers.{index}.bias"])
        x = ACTIVATIONS[config.get("hidden_act", "gelu")](x)
    return functional.linear(x, weights["head.weight"], weights["head.bias"])


@pytest.mark.parametrize(
    "changes", [{"hidden_act": name} for name in ACTIVATIONS] + [{"context": 1}, {"context": 70, "hidden_sizes": []}]
)
def test_logits_and_gradients(treadle: Treadle, tales: Path, tmp_path: Path, changes: dict[str, Any]) -> None:
    run = tmp_path / "run"
    train(treadle, tales, run, changes, "--steps", 3)
    weights = {name: tensor.requires_grad_() for name, tensor in load_file(run / "model.safetensors").items()}
    expected = logits_of(weights, CONFIG | changes, IDS)
    functional.cross_entropy(expected[:-1], torch.tensor(IDS[1:])).backward()
    assert_same_logits(dump(treadle, run, "--step", 1)["logits"].clone(), expected)
    found = dump(treadle, run, "--grads")
    assert_same_logits(found["logits"], expected)
    for name, weight in weights.items():
        assert (found[f"grad.{name}"] - weight.grad).abs().max() <= 1e-4 * weight.grad.abs().max(), name


def test_it_starts_uniform_and_logs_the_squared_error(treadle: Treadle, tmp_path: Path) -> None:
    run, text = tmp_path / "run", tmp_path / "text.txt"
    text.write_text("a short text")
    train(treadle, text, run, {"loss": "mse"}, "--steps", 1, "--lr", 1e-20, "--precision", "f32")
    weights = load_file(run / "model.safetensors")
    for layer in ("layers.0", "layers.1", "head"):
        weight = weights[f"{layer}.weight"]
        assert weight.abs().max().item() == pytest.approx((2 / weight.shape[1]) ** 0.5, rel=0.01)
        assert weights[f"{layer}.bias"].abs().max() < 1e-12
    ids = [256, *text.read_bytes(), 256]
    errors = logits_of(weights, CONFIG, ids[:-1]).softmax(-1) - functional.one_hot(torch.tensor(ids[1:]), 257)
    assert column(run, "loss") == [pytest.approx(errors.square().sum(-1).mean().item(), abs=2e-6)]


@pytest.mark.parametrize(
    ("changes", "optimizer", "rate"),
    [
        ({}, "sgd", ()),
        ({"loss": "mse"}, "adamw", ()),
        ({"freeze_embeddings": True}, "adamw", ()),
        ({"loss": "mse", "freeze_embeddings": True}, "sgd", ("--lr", 1)),
    ],
)
def test_it_learns(
    treadle: Treadle, tales: Path, tmp_path: Path, changes: dict[str, Any], optimizer: str, rate: tuple[object, ...]
) -> None:
    train(treadle, tales, tmp_path / "start", changes, "--steps", 1, "--lr", 1e-20)
    found = train(treadle, tales, tmp_path / "run", changes, "--steps", 1200, "--optimizer", optimizer, *rate)
    assert found["val_loss"] < 2.2  # The bytes' frequencies alone give about 3.
    before, after = (load_file(tmp_path / run / "model.safetensors")["embedding.weight"] for run in ("start", "run"))
    assert torch.equal(before, after) == ("freeze_embeddings" in changes)
