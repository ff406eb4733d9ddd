"""GGUF files against llama.cpp's results, and against the folders that they were made from."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from gguf_files import convert, write_gguf
from safetensors.torch import load_file
from tiny_models import IDS, assert_same_logits, dump, make_model, their_logits

FIXTURES = ["llama", "llama_wide", "rwkv7", "arwkv7_gated", "arwkv7_plain", "kimi_linear", "qwen35"]
QUANTIZED = [f"llama_wide_{name}" for name in ("q8_0", "q4_0", "q4_k", "q6_k")]
SIZES = {"context_length": 128, "embedding_length": 64, "block_count": 2, "attention.head_count": 2}
DECODER = SIZES | {"feed_forward_length": 72, "attention.head_count_kv": 1, "attention.layer_norm_rms_epsilon": 1e-5}
NARROW_HEADS = {"attention.key_length": 10, "attention.value_length": 10}
# The architecture, the folder's configuration, and the same as metadata.
CASES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "llama_linear_with_biases": (
        "llama",
        {"attention_bias": True, "mlp_bias": True, "rope_scaling": {"type": "linear", "factor": 3.0}},
        DECODER | {"rope.scaling.type": "linear", "rope.scaling.factor": 3.0},
    ),
    "qwen2_yarn": (
        "qwen2",
        {"model_type": "qwen2", "tie_word_embeddings": True}
        | {"rope_scaling": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}},
        DECODER | {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0, "rope.scaling.original_context_length": 32},
    ),
    "qwen3": (
        "qwen3",
        {"model_type": "qwen3", "head_dim": 10, "rope_theta": 500.0},
        DECODER | NARROW_HEADS | {"rope.freq_base": 500.0},
    ),
    "qwen3moe": (
        "qwen3moe",
        {"model_type": "qwen3_moe", "norm_topk_prob": True}
        | {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 11},
        DECODER | {"expert_count": 5, "expert_used_count": 2, "expert_feed_forward_length": 11},
    ),
    # With attention alone: the fixtures cover Gated DeltaNet.
    "qwen35moe": (
        "qwen35moe",
        {"model_type": "qwen3_5_moe_text", "head_dim": 10, "layer_types": ["full_attention"] * 2}
        | {"rope_parameters": {"rope_theta": 10000.0, "partial_rotary_factor": 0.6, "mrope_section": [1, 1, 1]}}
        | {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 11}
        | {"shared_expert_intermediate_size": 13},
        DECODER
        | NARROW_HEADS
        | {"full_attention_interval": 1, "rope.dimension_count": 6, "expert_shared_feed_forward_length": 13}
        | {"expert_count": 5, "expert_used_count": 2, "expert_feed_forward_length": 11}
        | {f"ssm.{key}": 4 for key in ("group_count", "time_step_rank", "state_size", "conv_kernel", "inner_size")},
    ),
    "gemma2": (
        "gemma2",
        {"model_type": "gemma2", "head_dim": 10, "query_pre_attn_scalar": 10, "sliding_window": 9}
        | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
        DECODER
        | NARROW_HEADS
        | {"attention.sliding_window": 9, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    ),
    "gpt2": (
        "gpt2",
        {"model_type": "gpt2"},
        SIZES | {"feed_forward_length": 256, "attention.layer_norm_epsilon": 1e-5},
    ),
}


def write_model(path: Path, architecture: str, keys: dict[str, Any], tensors: dict[str, Any]) -> Path:
    metadata = {f"{architecture}.{key}": value for key, value in keys.items()}
    return write_gguf(
        path, {"general.architecture": architecture, "tokenizer.ggml.eos_token_id": 7} | metadata, tensors
    )


def gradients(dumped: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix("grad."): value for name, value in dumped.items() if name.startswith("grad.")}


def linked(model: Path, folder: Path) -> Path:
    """Dumps are written beside their model."""
    (folder / model.name).symlink_to(model)
    return folder / model.name


@pytest.fixture(scope="module")
def llama(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_model(tmp_path_factory.mktemp("llama") / "model")


@pytest.fixture
def llama_tensors(llama: Path) -> dict[str, Any]:
    return convert(load_file(llama / "model.safetensors"), "llama", 32)


def test_conformance(treadle: Treadle, shared: SharedPath) -> None:
    names = [f"gguf_{name}" for name in FIXTURES + QUANTIZED]
    command = [sys.executable, shared("checks/conformance.py"), *names, "--treadle", treadle.path]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", [*FIXTURES, "llama_wide_q4_k"])
def test_an_export_gives_the_same_logits(treadle: Treadle, shared: SharedPath, tmp_path: Path, name: str) -> None:
    model = linked(shared(f"fixtures/gguf_{name}/model.gguf"), tmp_path)
    treadle.run("export", "-m", model, "-o", tmp_path / "folder")
    logits = dump(treadle, model)["logits"]
    assert torch.equal(dump(treadle, tmp_path / "folder")["logits"], logits)
    if "rwkv" not in name:
        torch.testing.assert_close(logits, their_logits(tmp_path / "folder"), atol=5e-4, rtol=0)


@pytest.mark.parametrize(("name", "folder"), [("kimi_linear", "kimi_linear"), ("qwen35", "qwen3_5")])
def test_the_gradient_of_a_decay_is_for_the_stored_value(
    treadle: Treadle, shared: SharedPath, tmp_path: Path, name: str, folder: str
) -> None:
    expected = load_file(shared(f"fixtures/{folder}/expected.safetensors"))
    weights = load_file(shared(f"fixtures/{folder}/model.safetensors"))
    model, output = shared(f"fixtures/gguf_{name}/model.gguf"), tmp_path / "dump.safetensors"
    ids = ",".join(map(str, expected["tokens"].tolist()))
    treadle.run("dump", "-m", model, "--ids", ids, "-o", output, "--precision", "f32", "--grads")
    key = min(key for key in weights if key.endswith("A_log"))
    gradient = expected[f"grad.{key}"] / -weights[key].exp()
    if name == "qwen35":
        gradient = gradient[[0, 2, 1, 3]]
    found = load_file(output)["grad.blk.0.ssm_a"]
    torch.testing.assert_close(found, gradient, atol=5e-4 * gradient.abs().max().item(), rtol=0)


@pytest.mark.parametrize("name", CASES)
def test_a_converted_folder_keeps_its_results(treadle: Treadle, tmp_path: Path, name: str) -> None:
    architecture, config, keys = CASES[name]
    folder = make_model(tmp_path / "model", **config)
    head_dim = config.get("head_dim", 32)
    tensors = convert(load_file(folder / "model.safetensors"), architecture, head_dim)
    expected = convert(gradients(dump(treadle, folder, "--grads")), architecture, head_dim, gain_offset=0)
    found = dump(treadle, write_model(tmp_path / "model.gguf", architecture, keys, tensors), "--grads")
    assert_same_logits(found["logits"], their_logits(folder))
    torch.testing.assert_close(gradients(found), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_read_exactly(
    treadle: Treadle, llama_tensors: dict[str, Any], tmp_path: Path, dtype: Any
) -> None:
    rounded = {name: tensor.to(dtype) if tensor.dim() > 1 else tensor for name, tensor in llama_tensors.items()}
    widened = {name: tensor.float() for name, tensor in rounded.items()}
    half = dump(treadle, write_model(tmp_path / "half.gguf", "llama", DECODER, rounded))
    full = dump(treadle, write_model(tmp_path / "full.gguf", "llama", DECODER, widened))
    assert torch.equal(half["logits"], full["logits"])


def test_text_needs_a_tokenizer_from_elsewhere(
    treadle: Treadle, llama: Path, llama_tensors: dict[str, Any], tmp_path: Path
) -> None:
    model = write_model(tmp_path / "model.gguf", "llama", DECODER, llama_tensors)
    assert "--tokenizer" in treadle.error("run", "-m", model, "-p", "a")
    treadle.run("export", "-m", model, "--tokenizer", llama / "tokenizer.json", "-o", tmp_path / "folder")
    assert json.loads((tmp_path / "folder/config.json").read_text())["eos_token_id"] == [7, 256]


@pytest.mark.parametrize(
    ("architecture", "keys", "tensors", "message"),
    [
        ("mamba", {}, {}, '"mamba" is not implemented'),
        ("llama", {"expert_count": 8}, {}, "llama.expert_count"),
        ("llama", {"rope.dimension_count": 16}, {}, "llama.rope.dimension_count"),
        ("llama", {"rope.scaling.type": "longrope"}, {}, "llama.rope.scaling.type"),
        ("llama", {"attention.causal": False}, {}, "llama.attention.causal"),
        ("llama", {"attention.head_count": 0}, {}, "llama.attention.head_count"),
        ("llama", {"block_count": 4_000_000_000}, {}, "llama.block_count"),
        ("llama", {"block_count": 3}, {}, "lacks the tensor blk.2."),
        ("llama", {"block_count": 1}, {}, "has the tensor blk.1."),
        ("llama", {"feed_forward_length": 73}, {}, "blk.0.ffn_"),
        ("llama", {}, {"rope_freqs.weight": torch.ones(3)}, "rope_freqs.weight"),
        ("llama", {}, {"rope_freqs.weight": torch.zeros(16)}, "rope_freqs.weight"),
    ],
)
def test_what_would_be_misread_is_refused(
    treadle: Treadle,
    llama_tensors: dict[str, Any],
    tmp_path: Path,
    architecture: str,
    keys: dict[str, Any],
    tensors: dict[str, Any],
    message: str,
) -> None:
    model = write_model(tmp_path / "model.gguf", architecture, DECODER | keys, llama_tensors | tensors)
    assert message in treadle.error("dump", "-m", model, "--ids", IDS[0], "-o", tmp_path / "out")


def test_a_split_model_is_opened_by_its_first_part(
    treadle: Treadle, llama_tensors: dict[str, Any], tmp_path: Path
) -> None:
    whole = write_model(tmp_path / "whole.gguf", "llama", DECODER, llama_tensors)
    keys = {"general.architecture": "llama"} | {f"llama.{key}": value for key, value in DECODER.items()}
    parts = [tmp_path / f"model-0000{number}-of-00003.gguf" for number in (1, 2, 3)]
    for index, part in enumerate(parts):
        split = {"split.no": index, "split.count": 3, "split.tensors.count": len(llama_tensors)}
        write_gguf(part, split if index else split | keys, dict(list(llama_tensors.items())[index::3]))
    assert torch.equal(dump(treadle, parts[0])["logits"], dump(treadle, whole)["logits"])
    assert "-00001-of-00003.gguf" in treadle.error("inspect", "-m", parts[1])
    parts[2].rename(parts[1])
    assert "not its part 2 of 3" in treadle.error("inspect", "-m", parts[0])
    parts[1].unlink()
    assert f"{parts[1]} is missing" in treadle.error("inspect", "-m", parts[0])
