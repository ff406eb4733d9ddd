"""Writes GGUF files from Hugging Face folders, making the changes that llama.cpp's converter makes, and reads them."""

import io
import math
import re
import struct
from pathlib import Path
from typing import Any

import torch

TYPES = {torch.float32: 0, torch.float16: 1, torch.bfloat16: 30}
NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.o_proj": "attn_output",
    "mlp.gate": "ffn_gate_inp",
    **{f"self_attn.{part}_proj": f"attn_{part}" for part in "qkv"},
    **{f"self_attn.{part}_norm": f"attn_{part}_norm" for part in "qk"},
    **{f"mlp.{part}_proj": f"ffn_{part}" for part in ("gate", "up", "down")},
    **{f"mlp.experts.{part}_proj": f"ffn_{part}_exps" for part in ("gate", "up", "down")},
    **{f"mlp.shared_expert.{part}_proj": f"ffn_{part}_shexp" for part in ("gate", "up", "down")},
    "mlp.shared_expert_gate": "ffn_gate_inp_shexp",
    "wte": "token_embd",
    "wpe": "position_embd",
    "ln_f": "output_norm",
    "ln_1": "attn_norm",
    "ln_2": "ffn_norm",
    "attn.c_attn": "attn_qkv",
    "attn.c_proj": "attn_output",
    "mlp.c_fc": "ffn_up",
    "mlp.c_proj": "ffn_down",
}
# These architectures also add 1 to their gains, and name a layer's norms otherwise.
PLUS_ONE = ("gemma2", "qwen35moe")
PLUS_ONE_NAMES = {
    "post_attention_layernorm": "post_attention_norm",
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
}


def gguf_name(name: str, architecture: str) -> str:
    match = re.fullmatch(r"(?:model\.|transformer\.)?(?:(?:layers|h)\.(\d+)\.)?(.*)\.(weight|bias)", name)
    assert match, name
    layer, module, kind = match.groups()
    names = NAMES | PLUS_ONE_NAMES if architecture in PLUS_ONE else NAMES
    return (f"blk.{layer}." if layer else "") + names[re.sub(r"\.\d+", "", module)] + f".{kind}"


def convert(tensors: dict[str, Any], architecture: str, head_dim: int, gain_offset: float = 1) -> dict[str, Any]:
    """With a `gain_offset` of 0 it converts gradients."""
    converted: dict[str, list[Any]] = {}
    for name, tensor in sorted(tensors.items()):
        if architecture == "llama" and re.search(r"[qk]_proj", name):
            tensor = tensor.reshape(-1, 2, head_dim // 2, *tensor.shape[1:]).transpose(1, 2).reshape(tensor.shape)
        if architecture in PLUS_ONE and name.endswith("norm.weight"):
            tensor = tensor + gain_offset
        if re.search(r"\.c_\w+\.weight", name):
            tensor = tensor.T
        converted.setdefault(gguf_name(name, architecture), []).append(tensor)
    return {name: torch.stack(parts) if "_exps" in name else parts[0] for name, parts in converted.items()}


def encode_text(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def encode_value(value: object) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", 8) + encode_text(value)
    if isinstance(value, bool):
        return struct.pack("<I?", 7, value)
    return struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)


def write_gguf(path: Path, metadata: dict[str, Any], tensors: dict[str, Any]) -> Path:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(encode_text(key) + encode_value(value) for key, value in metadata.items())
    data = b""
    for name, tensor in tensors.items():
        entry = (tensor.dim(), *reversed(tensor.shape), TYPES[tensor.dtype], len(data))
        header += encode_text(name) + struct.pack(f"<I{tensor.dim()}QIQ", *entry)
        data += tensor.contiguous().view(torch.uint8).numpy().tobytes()
        data += bytes(-len(data) % 32)
    path.write_bytes(header + bytes(-len(header) % 32) + data)
    return path


class Reader:
    """Only the types of values that llama.cpp's converter writes."""

    def __init__(self, path: Path) -> None:
        self.stream = io.BytesIO(path.read_bytes())

    def number(self, form: str) -> Any:
        return struct.unpack(f"<{form}", self.stream.read(struct.calcsize(form)))[0]

    def text(self) -> str:
        return self.stream.read(self.number("Q")).decode()

    def value(self, kind: int) -> tuple[int, Any]:
        if kind == 9:
            element = self.number("I")
            return element, [self.value(element)[1] for _ in range(self.number("Q"))]
        return kind, self.text() if kind == 8 else self.number({4: "I", 5: "i", 6: "f", 7: "?"}[kind])


def read_gguf(path: Path) -> tuple[dict[str, tuple[int, Any]], dict[str, Any]]:
    """Each value with its type, and the tensors, which must be float32."""
    reader = Reader(path)
    assert reader.stream.read(8) == b"GGUF\3\0\0\0"
    tensor_count, key_count = reader.number("Q"), reader.number("Q")
    metadata = {reader.text(): reader.value(reader.number("I")) for _ in range(key_count)}
    places = {}
    for _ in range(tensor_count):
        name = reader.text()
        shape = [reader.number("Q") for _ in range(reader.number("I"))][::-1]
        assert reader.number("I") == TYPES[torch.float32]
        places[name] = shape, reader.number("Q") // 4
    reader.stream.read(-reader.stream.tell() % 32)
    data = torch.frombuffer(bytearray(reader.stream.read()), dtype=torch.float32)
    return metadata, {name: data[at : at + math.prod(shape)].reshape(shape) for name, (shape, at) in places.items()}
