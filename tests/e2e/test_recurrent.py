"""What models with a recurrent state promise as a whole."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT, Treadle

HEAD = 256
SIZES = {"vocab_size": 257, "hidden_size": HEAD, "intermediate_size": 32, "num_hidden_layers": 1}
RWKV = SIZES | {"model_type": "rwkv7", "head_dim": HEAD}
KDA = SIZES | {
    "model_type": "kimi_linear",
    "first_k_dense_replace": 1,
    "linear_attn_config": {"num_heads": 1, "head_dim": HEAD, "kda_layers": [1], "full_attn_layers": []},
}


def saved(config: dict[str, object], folder: Path) -> Path:
    (folder / "config.json").write_text(json.dumps(config))
    return folder / "config.json"


@pytest.mark.parametrize("config", [RWKV, KDA], ids=["rwkv7", "kda"])
def test_training_keeps_no_state_for_each_token(treadle: Treadle, tmp_path: Path, config: dict[str, object]) -> None:
    flags = ("bench", "--train", "--config", saved(config, tmp_path), "--batch-size", 1, "--steps", 1, "--seq-len")
    short, middle, long = (treadle.json(*flags, length)["peak_rss_mb"] << 20 for length in (512, 2048, 8192))
    per_token = (long - middle) / (8192 - 2048)
    assert per_token < HEAD * HEAD * 4 / 3
    assert (middle - short) / (2048 - 512) == pytest.approx(per_token, rel=0.25)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (RWKV | {"hidden_size": 100, "head_dim": None, "num_heads": 24}, "num_heads 24"),
        (RWKV | {"intermediate_size": None, "hidden_ratio": 0.001}, "hidden_ratio"),
        (RWKV | {"value_dim": [2 * HEAD]}, "value_dim"),
        (RWKV | {"model_type": "rwkv_hybrid", "wkv_layers": []}, "wkv_layers"),
        (KDA | {"hidden_size": 2, "num_hidden_layers": 20, "linear_attn_config": None, "num_experts": 4096}, "folder"),
    ],
)
def test_what_cannot_be_trained_or_saved_is_refused_before_the_first_step(
    treadle: Treadle, tales: Path, tmp_path: Path, config: dict[str, object], message: str
) -> None:
    flags = ("--data", tales, "--tokenizer", "bytes", "--config", saved(config, tmp_path), "-o", tmp_path / "run")
    assert message in treadle.error("train", *flags, "--dry-run")


@pytest.mark.parametrize("arch", ["rwkv7", "kda"])
def test_the_recall_example_trains_and_scores(treadle: Treadle, arch: str) -> None:
    command = [sys.executable, ROOT / "examples/recall/recall.py", arch, "--treadle", treadle.path]
    done = subprocess.run([*map(str, command), "--steps", "10", "--trials", "4"], capture_output=True, text=True)
    score = re.search(r"recalls ([\d.]+)%", done.stdout)
    assert score, done.stderr
    assert float(score[1]) < 10  # Ten steps teach nothing, so more would mean that the answers leak.
