"""Our results against other programs'."""

import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from tiny_models import IDS, assert_same_logits, dump, make_model, open_model, their_logits
from transformers import AutoTokenizer

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
VARIANTS: dict[str, dict[str, Any]] = {
    "linear": {"rope_theta": 500.0, "rope_scaling": {"type": "linear", "factor": 3.0}},
    "llama3": {"rope_scaling": LLAMA3},
    "yarn": {"rope_scaling": YARN},
    "yarn_tuned": {"rope_scaling": YARN | {"beta_fast": 3.0, "beta_slow": 0.5, "truncate": False}},
    "yarn_mscale": {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0.7}},
    "yarn_given_magnitude": {"rope_scaling": {"rope_type": "yarn", "factor": 2.0, "attention_factor": 0.8}},
    "rope_parameters": {"rope_parameters": LLAMA3 | {"rope_theta": 300.0}},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "tied_with_head_dim": {"tie_word_embeddings": True, "head_dim": 18},
    "sliding_window": {"model_type": "mistral", "sliding_window": 17},
    "sharded": {"shard": "100KB"},
}


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_conformance(treadle: Treadle, shared: SharedPath, device: str) -> None:
    command = [sys.executable, shared("checks/conformance.py"), "llama", "--treadle", treadle.path, "--device", device]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", VARIANTS)
def test_logits_and_gradients_are_those_of_transformers(treadle: Treadle, tmp_path: Path, name: str) -> None:
    folder = make_model(tmp_path / "model", **VARIANTS[name])
    model = open_model(folder)
    expected = model(torch.tensor([IDS]), labels=torch.tensor([IDS]))
    expected.loss.backward()
    found = dump(treadle, folder, "--grads", "--step", 41)
    assert_same_logits(found["logits"], expected.logits[0])
    assert found["loss"].item() == pytest.approx(expected.loss.item(), abs=2e-5)
    for key, parameter in model.named_parameters():
        assert (found[f"grad.{key}"] - parameter.grad).abs().max() <= 1e-4 * parameter.grad.abs().max(), key


@pytest.mark.parametrize("dtype", ["f32", "bf16", "f16"])
def test_transformers_loads_an_export(treadle: Treadle, tmp_path: Path, dtype: str) -> None:
    source = make_model(tmp_path / "model", **VARIANTS["biases"], **VARIANTS["yarn"], tie_word_embeddings=True)
    treadle.run("export", "-m", source, "-o", tmp_path / "out", "--type", dtype)
    assert treadle.json("inspect", "-m", tmp_path / "out")["types"] == [dtype]
    assert_same_logits(dump(treadle, tmp_path / "out")["logits"], their_logits(tmp_path / "out"))
    if dtype == "f32":
        assert torch.equal(their_logits(tmp_path / "out"), their_logits(source))


def test_llama2c_gradients_are_named_and_arranged_as_its_weights(treadle: Treadle, tmp_path: Path) -> None:
    folder = make_model(tmp_path / "model")
    treadle.run("export", "-m", folder, "-o", tmp_path / "model.bin")
    raw = dump(treadle, tmp_path / "model.bin", "--grads")["grad.layers.1.attention.wq.weight"].clone()
    halves = dump(treadle, folder, "--grads")["grad.model.layers.1.self_attn.q_proj.weight"]
    torch.testing.assert_close(raw, halves.reshape(2, 2, 16, 64).transpose(1, 2).reshape(64, 64))


def test_eval_gives_the_loss_and_divergence_of_transformers(treadle: Treadle, tmp_path: Path) -> None:
    text = "Four and twenty blackbirds, baked in a pie. Größe!"
    (tmp_path / "text.txt").write_text(text, encoding="utf-8")
    model, original = make_model(tmp_path / "model"), make_model(tmp_path / "original", seed=1)
    ids = [256, *AutoTokenizer.from_pretrained(model).encode(text, add_special_tokens=False)]
    ours, theirs = (their_logits(folder, ids[:-1]).log_softmax(-1) for folder in (model, original))
    loss = torch.nn.functional.nll_loss(ours, torch.tensor(ids[1:]))
    found = treadle.json("eval", "-m", model, "--data", tmp_path / "text.txt", "--against", original, "--precision=f32")
    assert found == pytest.approx(
        {
            "tokens": len(text.encode()),
            "loss": loss.item(),
            "perplexity": loss.exp().item(),
            "bits_per_byte": loss.exp().log2().item(),
            "kl": (theirs.exp() * (theirs - ours)).sum(-1).mean().item(),
            "top1_agreement": (ours.argmax(-1) == theirs.argmax(-1)).float().mean().item(),
        },
        rel=1e-4,
    )


def test_a_llama2c_model_tells_its_story_in_every_format(treadle: Treadle, shared: SharedPath, tmp_path: Path) -> None:
    story = shared("data/llama2c/stories260K.greedy200.txt").read_text()
    original = Path(shutil.copy(shared("data/llama2c/stories260K.bin"), tmp_path))
    tokenizer = ["--tokenizer", shared("data/llama2c/tok512.bin")]
    greedy = ["--temp", 0, "-n", 200, "--precision", "f32"]
    assert treadle.run("run", "-m", original, *tokenizer, *greedy) == story

    treadle.run("export", "-m", original, *tokenizer, "-o", tmp_path / "folder")
    assert treadle.run("run", "-m", tmp_path / "folder", *greedy) == story
    assert_same_logits(dump(treadle, original)["logits"], their_logits(tmp_path / "folder"))

    treadle.run("export", "-m", tmp_path / "folder", "-o", tmp_path / "again/model.bin")
    assert treadle.run("run", "-m", tmp_path / "again/model.bin", *greedy) == story
