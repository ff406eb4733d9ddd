"""Adapters, tuned states and control vectors, against PEFT and against their files' layouts."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from gguf_files import read_gguf
from peft import LoraConfig, PeftModel, get_peft_model
from runs import column
from tiny_models import IDS, assert_same_logits, dump, make_model, open_model, their_logits
from transformers import AutoTokenizer

GPT2 = {"model_type": "gpt2", "attn_pdrop": 0, "embd_pdrop": 0, "resid_pdrop": 0}
QWEN35: dict[str, Any] = {
    "model_type": "qwen3_5_text",
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "head_dim": 32,
}


def make_adapter(base: Path, folder: Path, **settings: Any) -> Any:
    """With random factors, where PEFT would start one at zero."""
    torch.manual_seed(1)
    config = LoraConfig(**{"r": 4, "lora_alpha": 6, "target_modules": "all-linear"} | settings)
    model = get_peft_model(open_model(base), config)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model.eval()


def logits_of(model: Any) -> Any:
    return model(torch.tensor([IDS])).logits[0].detach()


@pytest.fixture(scope="module")
def base(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_model(tmp_path_factory.mktemp("adapters") / "base")


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({}, {}),
        (GPT2, {"fan_in_fan_out": True}),
        (QWEN35, {}),
        ({}, {"use_rslora": True, "rank_pattern": {"q_proj": 2}, "alpha_pattern": {"layers.1.mlp.up_proj": 20}}),
    ],
)
def test_an_adapter_of_peft_survives_every_format(
    treadle: Treadle, tmp_path: Path, changes: dict[str, Any], settings: dict[str, Any]
) -> None:
    base = make_model(tmp_path / "base", **changes)
    expected = logits_of(make_adapter(base, tmp_path / "peft", **settings))
    assert_same_logits(dump(treadle, tmp_path / "peft")["logits"], expected)
    treadle.run("export", "-m", tmp_path / "peft", "--adapter", "-o", tmp_path / "lora.gguf")
    treadle.run("export", "-m", base, "--lora", tmp_path / "lora.gguf", "--adapter", "-o", tmp_path / "again")
    assert_same_logits(logits_of(PeftModel.from_pretrained(open_model(base), tmp_path / "again")), expected)
    treadle.run("export", "-m", tmp_path / "again", "-o", tmp_path / "merged")
    assert_same_logits(their_logits(tmp_path / "merged"), expected)


@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({}, {"target_modules": ["embed_tokens", "lm_head", "v_proj"]}),
        ({}, {"modules_to_save": ["lm_head", "norm"]}),
        ({"attention_bias": True}, {"bias": "all"}),
        ({}, {"trainable_token_indices": {"embed_tokens": [IDS[1], 256], "lm_head": [3]}}),
        ({"tie_word_embeddings": True}, {"trainable_token_indices": [IDS[1], 256]}),
    ],
)
def test_what_else_peft_tunes_is_applied(
    treadle: Treadle, tmp_path: Path, changes: dict[str, Any], settings: dict[str, Any]
) -> None:
    base = make_model(tmp_path / "base", **changes)
    expected = logits_of(make_adapter(base, tmp_path / "peft", **settings))
    assert_same_logits(dump(treadle, tmp_path / "peft")["logits"], expected)
    assert "would ignore" in treadle.error("export", "-m", tmp_path / "peft", "--adapter", "-o", tmp_path / "a.gguf")


def test_ten_steps_follow_peft(treadle: Treadle, base: Path, tmp_path: Path) -> None:
    model = make_adapter(base, tmp_path / "peft").train()
    text = "A frozen base and two thin factors: the same losses, step after step."
    (tmp_path / "text.txt").write_text(text)
    data = ("--data", tmp_path / "text.txt", "--valid", tmp_path / "text.txt", "--no-shuffle", "--seq-len", 128)
    rule = ("--steps", 10, "--lr", 3e-3, "--schedule", "constant", "--warmup-steps", 0, "--precision", "f32")
    treadle.run("finetune", "-m", tmp_path / "peft", "-o", tmp_path / "run", *data, *rule)

    ids = torch.tensor([[256, *AutoTokenizer.from_pretrained(base).encode(text), 256]])
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    adamw = torch.optim.AdamW(trained, lr=3e-3, betas=(0.9, 0.95), weight_decay=0)
    losses = []
    for _ in range(10):
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        adamw.step()
        adamw.zero_grad()
        losses.append(loss.item())
    assert losses[-1] < losses[0] - 1
    assert column(tmp_path / "run", "loss") == pytest.approx(losses, abs=1e-3)
    ours = PeftModel.from_pretrained(open_model(base), tmp_path / "run")
    assert_same_logits(dump(treadle, tmp_path / "run")["logits"], logits_of(ours))


def test_scales_multiply_and_adapters_add(treadle: Treadle, base: Path, tmp_path: Path) -> None:
    expected = logits_of(make_adapter(base, tmp_path / "peft"))
    parts = ("--lora-scaled", f"{tmp_path / 'peft'}:1.5", "--lora-scaled", f"{tmp_path / 'peft'}:-0.5")
    assert_same_logits(dump(treadle, base, *parts)["logits"], expected)
    treadle.run("export", "-m", base, *parts[2:], "--adapter", "-o", tmp_path / "negative")
    assert_same_logits(dump(treadle, tmp_path / "negative", *parts[:2])["logits"], expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"hidden_size": 32}, "is for another model"), ({"num_hidden_layers": 1}, "has no place for")],
)
def test_the_wrong_base_is_refused(
    treadle: Treadle, base: Path, tmp_path: Path, changes: dict[str, Any], message: str
) -> None:
    make_adapter(base, tmp_path / "peft")
    other = make_model(tmp_path / "other", **changes)
    assert message in treadle.error("inspect", "-m", other, "--lora", tmp_path / "peft")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"init_lora_weights": "pissa"}, "changed the base"),
        ({"peft_type": "IA3"}, "peft_type"),
        ({"base_model_name_or_path": "/nowhere"}, "-m BASE --lora"),
    ],
)
def test_what_would_be_misread_is_refused(
    treadle: Treadle, base: Path, tmp_path: Path, changes: dict[str, Any], message: str
) -> None:
    make_adapter(base, tmp_path / "peft")
    config = tmp_path / "peft/adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    assert message in treadle.error("inspect", "-m", tmp_path / "peft")


@pytest.mark.parametrize("saved", [["embed_tokens"], ["embed_tokens", "lm_head"]])
def test_an_adapter_that_unties_the_head_is_refused(treadle: Treadle, tmp_path: Path, saved: list[str]) -> None:
    make_adapter(make_model(tmp_path / "base", tie_word_embeddings=True), tmp_path / "peft", modules_to_save=saved)
    assert "tied" in treadle.error("inspect", "-m", tmp_path / "peft")


@pytest.mark.parametrize("changes", [{}, QWEN35])
def test_a_gguf_adapter_has_its_heads_in_the_order_of_the_gguf_model(
    treadle: Treadle, tmp_path: Path, changes: dict[str, Any]
) -> None:
    base = make_model(tmp_path / "base", **changes)
    make_adapter(base, tmp_path / "peft")
    for name, flags in {
        "base": (base,),
        "merged": (tmp_path / "peft",),
        "lora": (tmp_path / "peft", "--adapter"),
    }.items():
        treadle.run("export", "-m", *flags, "-o", tmp_path / f"{name}.gguf")
    plain, merged, lora = (read_gguf(tmp_path / f"{name}.gguf")[1] for name in ("base", "merged", "lora"))
    for name, weight in plain.items():
        change = 6 / 4 * lora[f"{name}.lora_b"] @ lora[f"{name}.lora_a"] if f"{name}.lora_a" in lora else 0
        torch.testing.assert_close(weight + change, merged[name])


def test_a_state_file_has_values_before_keys(treadle: Treadle, shared: SharedPath, tmp_path: Path) -> None:
    model = shared("data/rwkv/tiny-rwkv7.pth")
    weights = torch.load(model)
    layers = sum(name.endswith(".att.r_k") for name in weights)
    heads, size = weights["blocks.0.att.r_k"].shape
    # With the receptance cut to one key, only that key's part of the first state can show at the first token.
    for layer in range(layers):
        weights[f"blocks.{layer}.att.receptance.weight"].view(heads, size, -1)[:, 1:] = 0
        weights[f"blocks.{layer}.att.k_k"].view(heads, size)[:, 1:] = 0
    torch.save(weights, tmp_path / "model.pth")

    def first_logits(state: Any) -> Any:
        torch.save({f"blocks.{layer}.att.time_state": state for layer in range(layers)}, tmp_path / "state.pth")
        return dump(treadle, tmp_path / "model.pth", "--ids", 5, "--lora", tmp_path / "state.pth")["logits"][0]

    state = torch.randn(heads, size, size, generator=torch.Generator().manual_seed(0))
    plain = first_logits(0 * state)
    assert (first_logits(state) - plain).abs().max() > 0.01
    state[:, :, 0] = 0
    assert_same_logits(first_logits(state), plain)
    treadle.run("export", "-m", model, "--lora", tmp_path / "state.pth", "--adapter", "-o", tmp_path / "again.pth")
    assert torch.equal(torch.load(tmp_path / "again.pth")["blocks.0.att.time_state"], state)


def test_a_control_vector_is_the_difference_that_it_adds(treadle: Treadle, tmp_path: Path) -> None:
    base = make_model(tmp_path / "base", num_hidden_layers=3)
    (tmp_path / "warm.txt").write_bytes(b"\xef\xbb\xbfA warm day\r\n\r\nSo warm\\nhere\r\n")
    (tmp_path / "cold.txt").write_text("A cold night\nSo very cold\n")
    files = ("--positive-file", tmp_path / "warm.txt", "--negative-file", tmp_path / "cold.txt")
    treadle.run("steer", "-m", base, *files, "-o", tmp_path / "warm.gguf", "--precision", "f32")

    model = open_model(base)
    tokenizer = AutoTokenizer.from_pretrained(base)
    found: list[Any] = []
    layer = model.model.layers[1]
    hook = layer.register_forward_hook(lambda _, __, result: found.append(result[0, -1].detach()))
    for text in ("A warm day", "So warm\nhere", "A cold night", "So very cold"):
        model(torch.tensor([tokenizer.encode(text)]))
    hook.remove()
    direction = (found[0] + found[1] - found[2] - found[3]) / 2 / 2
    layer.register_forward_hook(lambda _, __, result: result - 1.5 * direction)
    flags = ("--control-vector-scaled", f"{tmp_path / 'warm.gguf'}:-1.5", "--control-vector-layer-range", 0, 1)
    assert_same_logits(dump(treadle, base, *flags)["logits"], logits_of(model))

    (tmp_path / "cold.txt").write_text("A cold night\n")
    assert "go in pairs" in treadle.error("steer", "-m", base, *files, "-o", tmp_path / "other.gguf")
