"""Our results against other programs'."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import SharedPath, Treadle
from runs import SMALL, metrics
from tiny_models import CONFIG, IDS, assert_same_logits, dump, make_model, open_model, their_logits
from transformers import AutoModelForCausalLM, AutoTokenizer

YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
ODD: dict[str, Any] = {"hidden_size": 42, "intermediate_size": 53, "num_attention_heads": 3, "num_hidden_layers": 3}
SLIDING = {
    "use_sliding_window": True,
    "sliding_window": 9,
    "layer_types": ["sliding_attention", "sliding_attention", "full_attention"],
}
MOE = ODD | {"model_type": "qwen3_moe", "num_experts": 5, "num_experts_per_tok": 3, "moe_intermediate_size": 11}
GEMMA = ODD | {"model_type": "gemma2", "sliding_window": 9, "pad_token_id": None}
GPT2: dict[str, Any] = {
    "model_type": "gpt2",
    "hidden_size": 39,
    "num_attention_heads": 3,
    "max_position_embeddings": 90,
}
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
    "gelu": {"hidden_act": "gelu"},
    "squared_relu": {"hidden_act": "relu2"},
    "qwen2": ODD | {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": 9, "max_window_layers": 1},
    "qwen3_default_head": ODD | {"model_type": "qwen3", "sliding_window": 9, "max_window_layers": 0},
    "qwen3_layer_types": ODD | SLIDING | {"model_type": "qwen3", "head_dim": 10, "attention_bias": True},
    "qwen3_moe": MOE | {"use_sliding_window": True, "sliding_window": 9, "mlp_only_layers": [1]},
    "qwen3_moe_every_other": MOE | {"decoder_sparse_step": 2, "norm_topk_prob": True, "hidden_act": "gelu_fast"},
    "gemma2_defaults": GEMMA,
    "gemma2_capped": GEMMA | SLIDING | {"head_dim": 6, "attn_logit_softcapping": 0.1, "final_logit_softcapping": 2.0},
    "gemma2_uncapped": GEMMA | {"head_dim": 6, "attn_logit_softcapping": None, "final_logit_softcapping": None},
    "gpt2": GPT2,
    "gpt2_varied": GPT2
    | {"n_inner": 31, "activation_function": "relu", "tie_word_embeddings": False}
    | {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True},
}


@pytest.mark.parametrize(
    ("names", "device"), [("llama qwen2 qwen3 qwen3_moe gemma2 gpt2", "cpu"), ("llama", "reference")]
)
def test_conformance(treadle: Treadle, shared: SharedPath, names: str, device: str) -> None:
    command = [
        sys.executable,
        shared("checks/conformance.py"),
        *names.split(),
        "--treadle",
        treadle.path,
        "--device",
        device,
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def gradient_of(key: str, dumped: Any) -> Any:
    """Files hold each expert's matrices apart, and transformers stacks them as it loads."""
    scope, _, name = key.partition(".experts.")
    if not name:
        return dumped[f"grad.{key}"]
    experts = range(len(dumped[f"grad.{scope}.gate.weight"]))
    parts = name.removesuffix("_proj").split("_")
    return torch.stack(
        [torch.cat([dumped[f"grad.{scope}.experts.{e}.{part}_proj.weight"] for part in parts]) for e in experts]
    )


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
        assert (gradient_of(key, found) - parameter.grad).abs().max() <= 1e-4 * parameter.grad.abs().max(), key


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"model_type": "arcee", "hidden_act": "relu2", "mlp_bias": True}, {"gated_mlp": False}),
        ({"model_type": "stablelm", "partial_rotary_factor": 1.0}, {"norm_type": "layer_norm"}),
        ({"model_type": "qwen3", "head_dim": 10} | SLIDING, {"qk_norm": True}),
    ],
)
def test_our_own_type_equals_the_model_that_makes_the_same_choices(
    treadle: Treadle, tmp_path: Path, theirs: dict[str, Any], ours: dict[str, Any]
) -> None:
    folder = make_model(tmp_path / "model", **ODD, **theirs)
    expected = their_logits(folder)
    (folder / "config.json").write_text(
        json.dumps(CONFIG | ODD | theirs | ours | {"model_type": "treadle_transformer"})
    )
    assert_same_logits(dump(treadle, folder)["logits"], expected)


@pytest.mark.parametrize("arch", ["qwen2", "qwen3", "qwen3_moe", "gemma2", "gpt2"])
def test_a_run_starts_as_in_transformers_and_loads_there(
    treadle: Treadle, tales: Path, tmp_path: Path, arch: str
) -> None:
    train = ("train", "--arch", arch, "--data", tales, "--tokenizer", "bytes", "--size", "50k", "--seq-len", 96)
    treadle.run(*train, "--batch-size", 2, "--steps", 1, "--lr", 1e-9, "-o", tmp_path / "start")
    start = open_model(tmp_path / "start")
    for (name, found), expected in zip(
        start.named_parameters(), AutoModelForCausalLM.from_config(start.config).parameters(), strict=True
    ):
        if arch == "gpt2" and name.endswith("c_proj.weight"):  # As the paper has it, which not every version does.
            expected = torch.randn_like(expected) * 0.02 / (2 * start.config.n_layer) ** 0.5
        assert found.mean().item() == pytest.approx(expected.mean().item(), abs=0.005), name
        assert found.std().item() == pytest.approx(expected.std().item(), rel=0.2, abs=1e-6), name

    run = tmp_path / "run"
    assert treadle.json(*train, "--batch-size", 2, "--steps", 40, "-o", run)["val_loss"] < 3
    assert ("busiest_expert" in metrics(run)[-1]) == (arch == "qwen3_moe")
    assert_same_logits(dump(treadle, run)["logits"], their_logits(run))


def test_gpt2_refuses_to_pass_its_positions_and_trains_without_its_dropout(
    treadle: Treadle, tales: Path, tmp_path: Path
) -> None:
    folder = make_model(tmp_path / "model", **GPT2, attn_pdrop=0.1)
    for command in (
        ("dump", "--ids", ",".join(["1"] * 91), "-o", tmp_path / "dump.safetensors"),
        ("run", "-p", "a" * 95, "-c", 100),
        ("eval", "--data", tales, "-c", 91),
        ("bench", "--train", "--seq-len", 91),
        ("train", "--data", tales, "--seq-len", 91, "-o", tmp_path / "run"),
    ):
        assert re.search("90.*position", treadle.error(*command, "-m", folder)), command
    done = treadle.attempt("train", "-m", folder, "--data", tales, "--steps", 1, "-o", tmp_path / "run")
    assert done.returncode == 0
    assert "attn_pdrop 0.1 has no effect" in done.stdout + done.stderr


@pytest.mark.parametrize("arch", ["llama", "gpt2", "mlp", "rwkv7", "arwkv7", "kda"])
def test_a_separator_is_no_target_and_hides_what_came_before(
    treadle: Treadle, tales: Path, tmp_path: Path, arch: str
) -> None:
    treadle.run("train", "--arch", arch, "--data", tales, *SMALL, "--steps", 10, "-o", tmp_path / "run")

    def score(text: str, *flags: str) -> tuple[int, float]:
        (tmp_path / "text.txt").write_text(text)
        found = treadle.json("eval", "-m", tmp_path / "run", "--data", tmp_path / "text.txt", "--precision=f32", *flags)
        return found["tokens"], found["tokens"] * found["loss"]

    apart = pytest.approx((15, score("one cat")[1] + score("two dogs")[1]), abs=1e-4)
    assert score("one cat[CLR]two dogs") == apart
    assert score("one cat%%two dogs", "--document-separator", "%%") == apart
    assert score("one cattwo dogs") != apart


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
