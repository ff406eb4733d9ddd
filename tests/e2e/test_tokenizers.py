"""The tokenizers inside GGUF files, through the program."""

import struct
from pathlib import Path

import pytest
from conftest import SharedPath, Treadle
from gguf_files import encode_text, encode_value


def with_keys(file: bytes, keys: dict[str, object]) -> bytes:
    """A GGUF file with more metadata, and a filler that keeps its tensors aligned."""
    added = b"".join(encode_text(key) + encode_value(value) for key, value in keys.items()) + encode_text("filler")
    added += encode_value(" " * (-len(added + encode_value("")) % 32))
    (count,) = struct.unpack_from("<Q", file, 16)
    return file[:16] + struct.pack("<Q", count + len(keys) + 1) + added + file[24:]


@pytest.mark.parametrize("name", ["gpt-2", "deepseek-coder", "llama-spm"])
def test_a_file_with_only_a_vocabulary_tokenizes(treadle: Treadle, shared: SharedPath, name: str) -> None:
    file = shared(f"data/vocab/ggml-vocab-{name}.gguf")
    text = Path(f"{file}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[-2]
    expected = [int(token) for token in Path(f"{file}.out").read_text().splitlines()[-1].split()]
    for flag in ("-m", "--tokenizer"):
        assert treadle.json("tokenize", flag, file, "-p", text, "--no-bos")["ids"] == expected


def test_rwkv_with_only_a_templates_name_answers_once_and_stops(
    treadle: Treadle, shared: SharedPath, tmp_path: Path
) -> None:
    original, model = shared("fixtures/gguf_rwkv7/model.gguf"), tmp_path / "chat.gguf"
    options = ["-p", "User: Hi\n\nAssistant:", "-n", 8, "--seed", 1]
    endless = treadle.json("run", "-m", original, *options)["ids"]
    keys = {"tokenizer.chat_template": "rwkv-world", "tokenizer.ggml.eot_token_id": endless[4]}
    model.write_bytes(with_keys(original.read_bytes(), keys))
    answer = treadle.json("run", "-m", model, *options)
    assert (answer["ids"], answer["ending"]) == (endless[: endless.index(endless[4])], "end_token")
