"""The chat command, from a pipe and on a terminal."""

import fcntl
import json
import os
import re
import select
import subprocess
import termios
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
import torch
from conftest import Treadle
from safetensors.torch import load_file, save_file
from tiny_models import make_model, open_model
from transformers import AutoTokenizer

TEMPLATE = (
    "{% for m in messages %}{{ m.role }}{{ mood }}:{{ m.content + eos_token }}{% endfor %}"
    "{{ 'assistant:' if add_generation_prompt }}"
)
GREEDY = ["--temp", 0, "--precision", "f32", "-t", 1]


def make_talker(folder: Path, seed: int) -> Path:
    """It writes only small letters, and never ends by itself."""
    make_model(folder, seed, max_position_embeddings=256)
    weights = load_file(folder / "model.safetensors")
    letters = AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(list("abcdefghijklmnopqrstuvwxyz"))
    weights["lm_head.weight"][[index for index in range(257) if index not in letters]] = 0
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return make_talker(tmp_path_factory.mktemp("chat") / "model", 0)


def their_answer(model: Path, contents: list[str], system: str | None = None, **variables: str) -> str:
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(contents)]
    tokenizer = AutoTokenizer.from_pretrained(model)
    ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False, **variables)
    return tokenizer.decode(open_model(model).generate(torch.tensor([ids]), max_new_tokens=8)[0, len(ids) :])


def turns(treadle: Treadle, lines: list[str], *flags: object) -> Any:
    done = treadle.attempt("chat", "-n", 8, "--json", *flags, input="\n".join(lines))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["turns"]


def test_with_a_prompt_it_prints_only_the_answer(treadle: Treadle, model: Path) -> None:
    flags = ["--system", "Be brief", "--chat-template-kwargs", '{"mood": "!"}', "-n", 8, *GREEDY]
    expected = their_answer(model, ["Hi"], "Be brief", mood="!")
    assert treadle.run("chat", "-m", model, "-p", "Hi", *flags) == expected + "\n"


def test_a_template_that_ends_answers_with_text_stops_there(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    text = their_answer(model, ["Hi"])
    end = text[3:5]
    (tmp_path / "t").write_text(TEMPLATE.replace("eos_token", f"(eos_token if m.role == 'user' else '{end}')"))
    answer = treadle.json("chat", "-m", model, "-p", "Hi", "--chat-template", tmp_path / "t", "-n", 8, *GREEDY)
    assert (answer["text"], answer["ending"]) == (text[: text.index(end)], "stop_string")


def test_later_turns_compute_only_what_is_new_and_commands_edit_the_history(treadle: Treadle, model: Path) -> None:
    lines = ["Hi", "", "Oops", "/undo", "//go", "/retry", "/reset", "Hi", "/exit", "Unread"]
    first, oops, second, retried, fresh = turns(treadle, lines, "-m", model, *GREEDY)
    assert oops["reused_tokens"] == first["prompt_tokens"] + 7
    assert second["text"] == retried["text"] == their_answer(model, ["Hi", first["text"], "/go"])
    assert retried["reused_tokens"] == second["prompt_tokens"] - 1
    assert (fresh["text"], fresh["prompt_tokens"]) == (first["text"], first["prompt_tokens"])


def test_a_retry_samples_anew(treadle: Treadle, model: Path) -> None:
    first, second = turns(treadle, ["Hi", "/retry"], "-m", model, "--seed", 1, "--temp", 2)
    assert first["ids"] != second["ids"]


def test_two_models_answer_side_by_side_each_from_its_own_history(
    treadle: Treadle, model: Path, tmp_path: Path
) -> None:
    other = make_talker(tmp_path / "other", 1)
    first, second, alone = turns(treadle, ["Hi", "So?", "/compare", "Bye"], "-m", model, "--against", other, *GREEDY)
    assert second["text"] == their_answer(model, ["Hi", first["text"], "So?"])
    assert second["other_text"] == their_answer(other, ["Hi", first["other_text"], "So?"])
    assert "other_text" not in alone
    table = treadle.run("chat", "-m", model, "--against", other, "-p", "Hi", "-n", 8, *GREEDY)
    assert table.splitlines()[2].split() == [first["other_text"], "│", first["text"]]


def test_compare_shows_the_model_without_its_adapter(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    torch.manual_seed(0)
    name = "base_model.model.model.layers.0.self_attn.o_proj.lora_{}.weight"
    weights = {name.format("A"): torch.randn(2, 64), name.format("B"): torch.randn(64, 2)}
    save_file(weights, tmp_path / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "target_modules": ["o_proj"]}
    (tmp_path / "adapter_config.json").write_text(json.dumps(config))
    alone, both = turns(treadle, ["Hi", "/compare", "/retry"], "-m", model, "--lora", tmp_path, *GREEDY)
    assert alone["text"] == both["text"] != both["other_text"] == their_answer(model, ["Hi"])
    assert (
        turns(treadle, ["Hi"], "-m", model, "--compare", "--lora", tmp_path, *GREEDY)[0]["other_ids"]
        == both["other_ids"]
    )


def test_what_cannot_work_is_said_plainly(treadle: Treadle, model: Path, tmp_path: Path) -> None:
    done = treadle.attempt("chat", "-m", model, "-c", 30, *GREEDY, input="Hi\nMore\n")
    assert (done.returncode, len(done.stdout)) == (1, 14)
    assert "stopped: the context is full\nerror: the context is full: the conversation has 52 tokens" in done.stderr
    assert "no base to compare with" in treadle.error("chat", "-m", model, "--compare", input="")
    assert "no command /rest" in treadle.error("chat", "-m", model, input="/rest")
    (tmp_path / "t").write_text("\n{{ raise_exception('No system role') if messages[0].role == 'system' }}")
    refusal = treadle.error("chat", "-m", model, "--chat-template", tmp_path / "t", "--system", "a", input="")
    assert refusal.endswith("line 2: No system role")


class Terminal:
    def __init__(self, command: list[str]) -> None:
        self.near, far = os.openpty()
        self.process = subprocess.Popen(
            command,
            stdin=far,
            stdout=far,
            stderr=far,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C", "EDITRC": os.devnull},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(far)

    def type(self, keys: str, until: str = r"\x1b\[\?2004h.*> ") -> str:
        """What is shown from now until a pattern matches. The default is the next prompt."""
        os.write(self.near, keys.encode())
        shown = ""
        while not re.search(until, shown):
            assert select.select([self.near], [], [], 60)[0], shown
            shown += os.read(self.near, 4096).decode(errors="replace")
        return shown


@pytest.fixture
def terminal(request: Any, treadle: Treadle, model: Path) -> Iterator[Terminal]:
    opened = Terminal(treadle.command("chat", "-m", model, *GREEDY, *request.param))
    opened.type("")
    yield opened
    opened.process.kill()
    opened.process.wait()
    os.close(opened.near)


@pytest.mark.parametrize("terminal", [["-n", 8]], indirect=True)
def test_a_terminal_has_editing_history_and_pasting(terminal: Terminal, model: Path) -> None:
    answer = their_answer(model, ["Hé you"])
    assert answer in terminal.type("é youü\x7f\x01H\r")
    assert "forgotten" in terminal.type("/undo\r")
    assert "nothing to take back" in terminal.type("/undo\r")
    assert answer in terminal.type("\x10\x10\x10\r")
    terminal.type("/reset\r")
    terminal.type("a\\\r", until=r"\n.*\. ")
    assert their_answer(model, ["a\nb\nc"]) in terminal.type("\x1b[200~b\rc\x1b[201~\r")
    os.write(terminal.near, b"\x04")
    assert terminal.process.wait(60) == 0


@pytest.mark.parametrize("terminal", [["-c", 100_000]], indirect=True)
def test_ctrl_c_stops_an_answer_or_drops_a_line_and_the_chat_goes_on(terminal: Terminal) -> None:
    for _ in range(2):
        terminal.type("Hi\r", until="[a-z]{20}")
        assert "context" not in terminal.type("\x03")
    terminal.type("dropped", until="dropped")
    terminal.type("\x03")
    assert "/retry" in terminal.type("/help\r")
