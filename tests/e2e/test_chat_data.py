"""Chats and pairs as data: which tokens count, against transformers."""

import csv
import json
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import Treadle
from tiny_models import make_model, open_model
from transformers import AutoTokenizer

# transformers needs the generation marks to find the answers. Treadle's copy has none.
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.role == 'assistant' %}<mark>{{ m.content }}{{ eos_token }}</mark>"
    "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
    "{% if add_generation_prompt %}assistant: {% endif %}"
)
PAIRS = [(f'What is {n}, "doubled";\nin € please?', f"It is {2 * n},\nI think.") for n in range(40)]


def turns(*texts: str) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def write_lines(path: Path, records: list[Any]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = make_model(tmp_path_factory.mktemp("chat") / "model")
    (folder / "chat_template.jinja").write_text(TEMPLATE.replace("<mark>", "").replace("</mark>", ""))
    return folder


def test_eval_scores_the_answers_as_transformers_does(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    chats = [turns("Hi", "Ahoy!", "And?", "Arr."), turns(*PAIRS[0]), turns("é", "ü")]
    marked = TEMPLATE.replace("<mark>", "{% generation %}").replace("</mark>", "{% endgeneration %}")
    tokenizer, theirs = AutoTokenizer.from_pretrained(model), open_model(model)
    losses = []
    for chat in chats:
        encoded = tokenizer.apply_chat_template(chat, chat_template=marked, return_assistant_tokens_mask=True)
        ids, trained = torch.tensor(encoded["input_ids"]), torch.tensor(encoded["assistant_masks"]).bool()
        logits = theirs(ids[None]).logits[0, :-1]
        losses += torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none")[trained[1:]].tolist()

    data = write_lines(tmp_path / "chats.jsonl", [{"messages": chat} for chat in chats])
    found = treadle.json("eval", "-m", model, "--data", data, "--precision", "f32")
    assert found["tokens"] == len(losses)
    assert found["loss"] == pytest.approx(sum(losses) / len(losses), abs=1e-4)


def test_a_spreadsheets_table_scores_as_the_chats_do(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    chats = write_lines(tmp_path / "chats.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    table = tmp_path / "table.csv"
    with table.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Question", "Answer"), *PAIRS, ("", "")])
    assert treadle.json("eval", "-m", model, "--data", table) == treadle.json("eval", "-m", model, "--data", chats)


def test_losing_every_target_is_an_error(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    data = write_lines(tmp_path / "long.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    assert "long.jsonl, line 1" in treadle.error("eval", "-m", model, "--data", data, "-c", 16)


def test_a_run_on_chats_resumes_exactly(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    data = write_lines(tmp_path / "chats.jsonl", [{"messages": turns(*pair)} for pair in PAIRS])
    flags = ["-m", model, "--data", data, "--steps", 8, "--batch-size", 8, "--seq-len", 128]
    treadle.run("train", *flags, "-o", tmp_path / "whole")
    treadle.run("train", *flags, "-o", tmp_path / "parts", "--stop-after", 3)
    treadle.run("train", "--resume", tmp_path / "parts")
    whole, parts = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "parts"))
    assert whole == parts
