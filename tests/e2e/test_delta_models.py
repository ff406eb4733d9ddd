"""Kimi Linear and Qwen3.5 against transformers."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from safetensors.torch import load_file
from tiny_models import IDS, dump
from transformers import CONFIG_MAPPING, AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

Config = dict[str, Any]

# A head's norm magnifies the rounding of small outputs, in transformers too.
TOLERANCE = 5e-4
EAGER = {"attn_implementation": "eager", "experts_implementation": "eager"}  # These take odd sizes.
BASICS: Config = {
    "vocab_size": 257,
    "hidden_size": 22,
    "intermediate_size": 37,
    "moe_intermediate_size": 9,
    "num_experts": 5,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "pad_token_id": None,
    "bos_token_id": 256,
    "eos_token_id": 256,
}
KDA: Config = {"num_heads": 3, "head_dim": 7, "short_conv_kernel_size": 3, "kda_layers": [1], "full_attn_layers": [2]}
KIMI: Config = BASICS | {
    "model_type": "kimi_linear",
    "model_max_length": 128,
    "linear_attn_config": KDA,
    "num_key_value_heads": 3,
    "kv_lora_rank": 11,
    "qk_nope_head_dim": 9,
    "qk_rope_head_dim": 3,
    "v_head_dim": 5,
    "num_experts_per_token": 2,
}
QWEN: Config = BASICS | {
    "model_type": "qwen3_5_text",
    "full_attention_interval": 2,
    "num_key_value_heads": 1,
    "head_dim": 21,  # Of which 5 turn.
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
    "linear_key_head_dim": 7,
    "linear_value_head_dim": 5,
    "linear_conv_kernel_dim": 6,
}
QWEN_MOE = QWEN | {"model_type": "qwen3_5_moe_text", "num_experts_per_tok": 2, "shared_expert_intermediate_size": 13}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}


def with_kda(**changes: Any) -> Config:
    return KIMI | {"linear_attn_config": KDA | changes}


VARIANTS: dict[str, Config] = {
    "kimi": KIMI,
    "kimi_one_head_one_tap": with_kda(num_heads=1, short_conv_kernel_size=1, kda_layers=[1, 2], full_attn_layers=[])
    | {"first_k_dense_replace": 2},
    "kimi_only_attention": with_kda(kda_layers=[], full_attn_layers=[2, 1])
    | {"q_lora_rank": 6, "attention_bias": True, "first_k_dense_replace": 0, "num_shared_experts": 2},
    "kimi_other_spelling": {key: value for key, value in KIMI.items() if key != "linear_attn_config"}
    | {"linear_num_heads": 2, "linear_head_dim": 6, "linear_conv_kernel_dim": 5, "norm_topk_prob": False}
    | {"layer_types": ["full_attention", "linear_attention"], "mlp_layer_types": ["sparse", "dense"]},
    "qwen": QWEN,
    "qwen_yarn": QWEN | {"rope_parameters": YARN, "partial_rotary_factor": 0.4, "attention_bias": True},
    "qwen_tied": QWEN | {"rope_parameters": {"rope_theta": 300.0}, "tie_word_embeddings": True},
    "qwen_moe": QWEN_MOE,
}


def require_oracle(model_type: str) -> None:
    if model_type not in CONFIG_MAPPING:
        pytest.skip(f"this version of transformers has no {model_type}")


def write_config(folder: Path, config: Config) -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


def save_random_model(folder: Path, config: Config, maker: Any = AutoModelForCausalLM) -> Any:
    """Its config.json is spelled as given."""
    require_oracle(config["model_type"])
    write_config(folder, config)
    torch.manual_seed(0)
    model = maker.from_config(AutoConfig.from_pretrained(folder), **EAGER)
    for name, tensor in model.state_dict().items():
        torch.nn.init.normal_(tensor, mean=1 if "norm" in name else 0, std=0.2)
    model.save_pretrained(folder)
    write_config(folder, config)
    return model


def assert_logits_match(treadle: Treadle, folder: Path, model: Any, *flags: object) -> None:
    expected = model(torch.tensor([IDS]), use_cache=False).logits[0].detach()
    torch.testing.assert_close(dump(treadle, folder, *flags)["logits"], expected, atol=TOLERANCE, rtol=0)


def assert_transformers_agrees(treadle: Treadle, folder: Path) -> None:
    require_oracle(json.loads((folder / "config.json").read_text())["model_type"])
    model, report = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True, **EAGER)
    assert not any(report.values()), report
    assert_logits_match(treadle, folder, model)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize("name", ["kimi_linear", "qwen3_5"])
def test_conformance(treadle: Treadle, shared: SharedPath, name: str, device: str) -> None:
    command = [sys.executable, shared("checks/conformance.py"), name, "--treadle", treadle.path, "--device", device]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", VARIANTS)
def test_logits_and_gradients_are_those_of_transformers(treadle: Treadle, tmp_path: Path, name: str) -> None:
    folder = tmp_path / "model"
    model = save_random_model(folder, VARIANTS[name])
    assert_logits_match(treadle, folder, model, "--step", 1)
    assert_logits_match(treadle, folder, model, "--step", 41)

    # Saved as a model's weights, the gradients get the names and shapes that files have.
    model(torch.tensor([IDS]), labels=torch.tensor([IDS]), use_cache=False).loss.backward()
    for parameter in model.parameters():
        parameter.data = parameter.grad
    model.save_pretrained(tmp_path / "gradients")
    found = dump(treadle, folder, "--grads")
    for key, expected in load_file(tmp_path / "gradients/model.safetensors").items():
        if not key.endswith("e_score_correction_bias"):
            assert (found[f"grad.{key}"] - expected).abs().max() <= TOLERANCE * expected.abs().max(), key


@pytest.mark.parametrize("text", [QWEN, QWEN_MOE], ids=["dense", "moe"])
def test_the_text_part_of_a_multimodal_checkpoint_runs_and_exports(
    treadle: Treadle, tmp_path: Path, text: Config
) -> None:
    vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "out_hidden_size": 22}
    config = {
        "model_type": text["model_type"].removesuffix("_text"),
        "text_config": text,
        "vision_config": vision | {"patch_size": 2, "num_position_embeddings": 4},
        "tie_word_embeddings": text is QWEN,
    }
    model = save_random_model(tmp_path / "model", config, AutoModelForImageTextToText)
    assert_logits_match(treadle, tmp_path / "model", model)
    treadle.run("export", "-m", tmp_path / "model", "-o", tmp_path / "out")
    assert json.loads((tmp_path / "out/config.json").read_text())["model_type"] == text["model_type"]
    assert_transformers_agrees(treadle, tmp_path / "out")


@pytest.mark.parametrize("source", ["kda", "qwen3_5", "config"])
def test_transformers_loads_a_run(treadle: Treadle, tales: Path, tmp_path: Path, source: str) -> None:
    terse = {key: value for key, value in KIMI.items() if key not in ("num_key_value_heads", "pad_token_id")}
    model = ("--config", write_config(tmp_path, terse)) if source == "config" else ("--arch", source, "--size", "50k")
    run = tmp_path / "run"
    flags = ("--tokenizer", "bytes", "--seq-len", 96, "--batch-size", 2, "--steps", 3)
    treadle.run("train", "--data", tales, "-o", run, *model, *flags)
    if source != "config":
        assert treadle.json("inspect", "-m", run)["parameters"] == pytest.approx(50_000, rel=0.05)
    assert_transformers_agrees(treadle, run)


REFUSALS: list[tuple[Config, str]] = [
    (with_kda(kda_layers=[0]), "kda_layers"),
    (with_kda(full_attn_layers=[2, 3]), "layers count from 1 to 2"),
    (with_kda(kda_layers=[1, 2]), "layer 2 is listed twice"),
    (with_kda(kda_layers=[]), "layer 1 is in neither"),
    (with_kda(full_attn_layers=None), "full_attn_layers is missing"),
    (with_kda(kda_layers="all"), "kda_layers"),
    (with_kda(gate_lower_bound=-5), "gate_lower_bound"),
    (KIMI | {"layer_types": ["full_attention"] * 2}, "layer_types disagrees"),
    (KIMI | {"tie_word_embeddings": True}, "tie_word_embeddings"),
    (KIMI | {"mla_use_nope": False}, "mla_use_nope"),
    (KIMI | {"num_key_value_heads": 1}, "num_key_value_heads"),
    (KIMI | {"num_expert_group": 5}, "num_expert_group"),
    (KIMI | {"num_experts_per_token": 6}, "num_experts_per_token"),
    (KIMI | {"moe_router_activation_func": "softmax"}, "moe_router_activation_func"),
    (QWEN | {"layer_types": []}, "layer_types"),
    (QWEN | {"layer_types": ["full_attention", "sliding_attention"]}, "layer_types"),
    (QWEN | {"linear_num_key_heads": 4}, "linear_num_key_heads"),
    (QWEN | {"partial_rotary_factor": 1.0}, "partial_rotary_factor"),
    ({"model_type": "qwen3_5", "text_config": QWEN | {"attn_output_gate": False}}, "attn_output_gate"),
]


@pytest.mark.parametrize(("config", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_bad_configuration_is_refused_by_name(
    treadle: Treadle, tales: Path, tmp_path: Path, config: Config, cause: str
) -> None:
    flags = ("--config", write_config(tmp_path, config), "--tokenizer", "bytes", "--steps", 1)
    assert cause in treadle.error("train", "--data", tales, "-o", tmp_path / "run", *flags)
