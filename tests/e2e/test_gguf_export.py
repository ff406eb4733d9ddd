"""Writing GGUF: against files that llama.cpp runs, and by reading it back."""

import json
import shutil
import signal
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from gguf_files import convert, read_gguf
from runs import start
from safetensors.torch import load_file, save_file
from test_delta_models import KIMI, QWEN, with_kda
from test_gguf import CASES, FIXTURES
from tiny_models import CONFIG, assert_same_logits, dump, make_model

LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
CONFIGS: dict[str, dict[str, Any]] = {name: config for name, (_, config, _) in CASES.items() if name != "qwen35moe"} | {
    "llama3": {"rope_scaling": LLAMA3 | {"original_max_position_embeddings": 32}},
    "mistral": {"model_type": "mistral", "sliding_window": 128},
}


def export(treadle: Treadle, model: Path, output: Path, *flags: object) -> Path:
    treadle.run("export", "-m", model, "-o", output, *flags)
    return output


def encodings(treadle: Treadle, model: Path) -> dict[str, str]:
    tensors = treadle.json("inspect", "-m", model, "--tensors")["tensors"]
    return {tensor["name"].removesuffix(".weight"): tensor["type"].split("[")[0] for tensor in tensors}


@pytest.fixture(scope="module")
def wide(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Rows of 256, and of 96 in the down projections."""
    return make_model(tmp_path_factory.mktemp("wide") / "model", hidden_size=256, intermediate_size=96)


@pytest.mark.parametrize("name", FIXTURES)
def test_a_file_that_llama_cpp_runs_is_written_again(
    treadle: Treadle, shared: SharedPath, tmp_path: Path, name: str
) -> None:
    original = shared(f"fixtures/gguf_{name}/model.gguf")
    their_keys, their_tensors = read_gguf(original)
    keys, tensors = read_gguf(export(treadle, original, tmp_path / "model.gguf"))
    for key, value in their_keys.items():
        # World pieces may escape a quote or not.
        if not key.startswith("general.") and (name, key) != ("rwkv7", "tokenizer.ggml.tokens"):
            assert keys[key] == value, key
    assert tensors.keys() == their_tensors.keys()
    for key, tensor in their_tensors.items():
        unused = key.startswith("blk.0.time_mix_v") and "value" not in key
        assert tensors[key].shape[-1] == tensor.shape[-1], key
        torch.testing.assert_close(tensors[key].squeeze(), tensor.squeeze() * (not unused), atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize("name", CONFIGS)
def test_a_folder_keeps_its_results_and_its_tokenizer(treadle: Treadle, tmp_path: Path, name: str) -> None:
    folder = make_model(tmp_path / "model", **CONFIGS[name])
    model = export(treadle, folder, tmp_path / "model.gguf")
    assert_same_logits(dump(treadle, model)["logits"], dump(treadle, folder)["logits"])
    keys, tensors = read_gguf(model)
    tensors.pop("rope_freqs.weight", None)
    architecture = keys["general.architecture"][1]
    torch.testing.assert_close(tensors, convert(load_file(folder / "model.safetensors"), architecture, 32))
    if name == "llama3":
        run = ("run", "-p", "Grüße", "-n", 8, "--temp", 0)
        assert treadle.run(*run, "-m", model) == treadle.run(*run, "-m", folder)


@pytest.mark.parametrize(
    ("mix", "expected", "error"),
    [
        ("f16", "f16 f16 f16 f16 f16 f16", 0.001),
        ("q8_0", "q8_0 q8_0 q8_0 q8_0 q8_0 q8_0", 0.0054),
        ("q4_0", "q4_0 q4_0 q4_0 q4_0 q4_0 q6_k", 0.086),
        ("q4_k_m", "q4_k q4_k q6_k q5_0 q8_0 q6_k", 0.072),
        ("q5_k_m", "q5_k q5_k q6_k q5_1 q8_0 q6_k", 0.038),
        ("q6_k", "q6_k q6_k q6_k q8_0 q8_0 q6_k", 0.018),
        ("tq2_0", "q4_k tq2_0 tq2_0 q4_0 q4_0 q6_k", 0.5),
    ],
)
def test_a_mix_gives_each_tensor_its_encoding(
    treadle: Treadle, wide: Path, tmp_path: Path, mix: str, expected: str, error: float
) -> None:
    model = export(treadle, wide, tmp_path / "model.gguf", "--type", mix, "-t", 3)
    found = encodings(treadle, model)
    names = ["token_embd", "blk.0.attn_v", "blk.1.attn_v", "blk.0.ffn_down", "blk.1.ffn_down", "output"]
    assert [found[name] for name in names] == expected.split()
    assert found["output_norm"] == "f32"
    weights = load_file(export(treadle, model, tmp_path / "folder") / "model.safetensors")
    for name, original in load_file(wide / "model.safetensors").items():
        assert (weights[name] - original).norm() <= error * original.norm(), name
    alone = export(treadle, wide, tmp_path / "alone/model.gguf", "--type", mix, "-t", 1)
    again = export(treadle, model, tmp_path / "again/model.gguf", "--type", mix)
    assert model.read_bytes() == alone.read_bytes() == again.read_bytes()


@pytest.mark.parametrize("name", ["gpt2", "kimi_linear", "qwen3_5"])
def test_a_rearrangement_may_cut_blocks(treadle: Treadle, shared: SharedPath, tmp_path: Path, name: str) -> None:
    model = export(treadle, shared(f"fixtures/{name}"), tmp_path / "model.gguf", "--type", "q8_0")
    assert "q8_0" in encodings(treadle, model).values()
    weights = load_file(export(treadle, model, tmp_path / "found") / "model.safetensors")
    originals = export(treadle, shared(f"fixtures/{name}"), tmp_path / "expected")
    for key, original in load_file(originals / "model.safetensors").items():
        assert (weights[key] - original).norm() <= 0.01 * original.norm(), key


def test_a_quantized_file_trains(treadle: Treadle, wide: Path, tales: Path, tmp_path: Path) -> None:
    model = export(treadle, wide, tmp_path / "model.gguf", "--type", "q4_k_m")
    folder = export(treadle, model, tmp_path / "folder")
    found, expected = dump(treadle, model, "--grads"), dump(treadle, folder, "--grads")
    assert torch.equal(found["grad.blk.1.ffn_down.weight"], expected["grad.model.layers.1.mlp.down_proj.weight"])
    data = tmp_path / "data.txt"
    data.write_text(tales.read_text()[:5000])
    for source, run in [(model, "a"), (folder, "b")]:
        treadle.run("train", "-m", source, "--data", data, "-o", tmp_path / run, "--steps", 1, "--seed", 1)
    torch.testing.assert_close(load_file(tmp_path / "a/model.safetensors"), load_file(tmp_path / "b/model.safetensors"))


@pytest.mark.parametrize(("value", "message"), [("nan", "nan"), ("inf", "inf"), ("1e5", "too large")])
def test_a_weight_that_cannot_be_quantized_is_named(
    treadle: Treadle, wide: Path, tmp_path: Path, value: str, message: str
) -> None:
    folder = shutil.copytree(wide, tmp_path / "model")
    weights = load_file(wide / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][50, 3] = float(value)
    save_file(weights, folder / "model.safetensors")
    error = treadle.error("export", "-m", folder, "-o", tmp_path / "model.gguf", "--type", "q4_0")
    assert "blk.1.ffn_up.weight" in error
    assert message in error
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (CONFIG | {"model_type": "treadle_transformer"}, "no architecture"),
        (CONFIG | {"hidden_act": "gelu"}, "hidden_act"),
        (CONFIG | {"model_type": "mistral", "sliding_window": 9}, "sliding_window"),
        (CONFIG | {"model_type": "qwen3", "rope_scaling": LLAMA3}, "llama3"),
        (CONFIG | {"rope_scaling": {"rope_type": "yarn", "factor": 2.0, "attention_factor": 2.0}}, "attention_factor"),
        (CONFIG | CASES["qwen3moe"][1] | {"norm_topk_prob": False}, "norm_topk_prob"),
        (CONFIG | CASES["gemma2"][1] | {"query_pre_attn_scalar": 7}, "query_pre_attn_scalar"),
        (CONFIG | {"model_type": "rwkv7", "head_dim": 32}, "multiple of 64"),
        (with_kda(kda_layers=[1, 2], full_attn_layers=[]), "at least one attention layer"),
        (KIMI | {"q_lora_rank": 6}, "q_lora_rank"),
        (KIMI | {"num_shared_experts": 0}, "shared expert"),
        (QWEN, "linear_value_head_dim"),
    ],
)
def test_what_llama_cpp_would_misread_is_refused(
    treadle: Treadle, tales: Path, tmp_path: Path, config: dict[str, Any], message: str
) -> None:
    run = start_model(treadle, tales, tmp_path, config)
    assert message in treadle.error("export", "-m", run, "-o", tmp_path / "model.gguf")
    assert not (tmp_path / "model.gguf").exists()


def start_model(treadle: Treadle, tales: Path, folder: Path, config: dict[str, Any]) -> Path:
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "data.txt").write_text(tales.read_text()[:3000])
    flags = ("--data", folder / "data.txt", "--tokenizer", "bytes", "--steps", 1, "-o", folder / "run")
    treadle.run("train", "--config", folder / "config.json", *flags)
    return folder / "run"


def test_a_tied_head_is_copied_where_llama_cpp_needs_one(treadle: Treadle, tales: Path, tmp_path: Path) -> None:
    run = start_model(treadle, tales, tmp_path, CONFIG | {"model_type": "rwkv_hybrid", "tie_word_embeddings": True})
    _, tensors = read_gguf(export(treadle, run, tmp_path / "model.gguf"))
    assert torch.equal(tensors["output.weight"], tensors["token_embd.weight"])


def test_a_file_is_not_replaced_by_one_without_its_vocabulary(treadle: Treadle, tmp_path: Path) -> None:
    model = export(treadle, make_model(tmp_path / "model"), tmp_path / "model.gguf", "--type", "F16")
    unknown = model.read_bytes().replace(b"gpt-2", b"other")
    model.write_bytes(unknown)
    assert "vocabulary" in treadle.error("export", "-m", model, "-o", model, "--type", "q8_0", "--force")
    assert model.read_bytes() == unknown


def test_a_replaced_folder_keeps_nothing_that_would_change_the_new_model(treadle: Treadle, tmp_path: Path) -> None:
    old = make_model(tmp_path / "old")
    for name in ("generation_config.json", "chat_template.jinja", "notes.txt"):
        (old / name).write_text("{}")
    export(treadle, old, old, "--force")
    assert (old / "generation_config.json").exists()
    new = make_model(tmp_path / "new", seed=1)
    (new / "tokenizer.json").unlink()
    export(treadle, new, old, "--force")
    assert {path.name for path in old.iterdir()} == {"config.json", "model.safetensors", "notes.txt"}


def test_the_end_of_a_turn_is_known_by_its_spelling(treadle: Treadle, tmp_path: Path) -> None:
    folder = make_model(tmp_path / "model", eos_token_id=5)
    (folder / "tokenizer.json").write_text((folder / "tokenizer.json").read_text().replace("<end>", "<|im_end|>"))
    vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    eos = next(piece for piece, token in vocabulary.items() if token == 5)
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": eos}))
    (folder / "generation_config.json").unlink(missing_ok=True)
    model = export(treadle, folder, tmp_path / "model.gguf")
    assert "tokenizer.ggml.eot_token_id" not in read_gguf(model)[0]
    config = json.loads((export(treadle, model, tmp_path / "again") / "config.json").read_text())
    assert config["eos_token_id"] == [5, 256]


def test_an_interrupted_export_leaves_nothing(treadle: Treadle, tmp_path: Path) -> None:
    folder = make_model(tmp_path / "model", hidden_size=768, intermediate_size=8192)
    flags = ("-m", folder, "-o", tmp_path / "model.gguf", "--type", "q4_k_m", "-t", 1)
    process = start(treadle, "export", *flags, until=lambda: any(tmp_path.glob(".partial-*/*")))
    process.send_signal(signal.SIGINT)
    assert process.wait() == 128 + signal.SIGINT
    assert list(tmp_path.iterdir()) == [folder]
