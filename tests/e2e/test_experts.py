"""Training runs of models with experts."""

import json
from pathlib import Path

import pytest
from conftest import Treadle
from runs import column, weights

COMMON = {"vocab_size": 257, "hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
EXPERTS = {"num_key_value_heads": 2, "intermediate_size": 20, "moe_intermediate_size": 10, "num_experts": 6}
FAMILIES: dict[str, dict[str, object]] = {
    "qwen3_moe": {"num_experts_per_tok": 2, "head_dim": 12, "router_aux_loss_coef": 0.1},
    "kimi_linear": {
        "num_experts_per_token": 2,
        "first_k_dense_replace": 0,
        "kv_lora_rank": 8,
        "linear_attn_config": {"head_dim": 12, "num_heads": 2, "kda_layers": [1], "full_attn_layers": [2]},
    },
}


@pytest.mark.parametrize("family", FAMILIES)
def test_a_run_reports_its_load_and_resumes_to_the_same_bits(
    treadle: Treadle, tales: Path, tmp_path: Path, family: str
) -> None:
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"model_type": family} | COMMON | EXPERTS | FAMILIES[family]))
    train = ("train", "--config", config, "--data", tales, "--tokenizer", "bytes", "--steps", 8, "--seq-len", 32)
    passes = ("--batch-size", 2, "--accumulate", 2)
    whole, stopped = tmp_path / "whole", tmp_path / "stopped"
    treadle.run(*train, *passes, "-o", whole, "--threads", 1)
    treadle.run(*train, *passes, "-o", stopped, "--threads", 2, "--stop-after", 3)
    treadle.run("train", "--resume", stopped)

    assert weights(stopped) == weights(whole)
    assert column(stopped, "busiest_expert") == column(whole, "busiest_expert")
    assert all(1 < load <= 3 for load in column(whole, "busiest_expert"))
    assert "Busiest expert" in (whole / "report.html").read_text()
