"""Real chat templates against transformers: the text, the ids, and what is trained."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from conftest import SharedPath, Treadle
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast

Messages = list[dict[str, Any]]

# What ends an answer in each.
ENDS = {
    "GLM-4.6": "<|user|>",
    "HuggingFaceTB-SmolLM3-3B": "<|im_end|>",
    "Kimi-K2-Instruct": "<|im_end|>",
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": "<|im_end|>",
    "Qwen-Qwen2.5-7B-Instruct": "<|im_end|>",
    "Qwen-Qwen3-0.6B": "<|im_end|>",
    "Qwen3.5-4B": "<|im_end|>",
    "deepseek-ai-DeepSeek-R1-Distill-Qwen-32B": "<｜end▁of▁sentence｜>",
    "google-gemma-2-2b-it": "<end_of_turn>",
    "ibm-granite-granite-3.3-2B-Instruct": "<|end_of_text|>",
    "llama-cpp-rwkv-world": "\n\nUser:",
    "meta-llama-Llama-3.2-3B-Instruct": "<|eot_id|>",
    "microsoft-Phi-3.5-mini-instruct": "<|end|>",
    "mistralai-Mistral-Nemo-Instruct-2407": "</s>",
    "openai-gpt-oss-120b": "<|return|>",
}
SPECIAL = r"<\|\w+\|>|<｜\w+?(?:▁\w+)*｜>|<\w+_of_turn>|\[/?[A-Z_]{4,}\]"
# What templates put between a prompt and an answer's own text.
OPENINGS = r"\s*(<think>)?\s*(</think>)?\s*(<\|channel\|>final<\|message\|>)?"

PROPERTIES = {
    "city": {"type": "string", "description": "Where, such as 'Zürich'", "enum": ["Bern", "Zürich"]},
    "days": {"type": "array", "description": "Which", "items": {"type": "integer"}, "default": [1, 2.5]},
    "unit": {"type": ["string", "number"], "description": "A <unit>", "nullable": True},
}
PARAMETERS = {"type": "object", "properties": PROPERTIES, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "Sun?", "parameters": PARAMETERS}}]
CALL = {
    "id": "call12345",
    "type": "function",
    "function": {"name": "weather", "arguments": {"city": "Bern", "days": [1]}},
}
SYSTEM: Messages = [{"role": "system", "content": "Be brief. "}]
TURNS: Messages = [
    {"role": "user", "content": "\nOnce upon a time\n"},
    {"role": "assistant", "content": "First answer."},
    {"role": "user", "content": " the 歪🦙 e\u0301 <think>"},
    {"role": "assistant", "content": "Second\nanswer"},
    {"role": "user", "content": "and then?"},
    {"role": "assistant", "content": "Third answer!"},
]
TOOL_TURNS: Messages = [
    {"role": "user", "content": "Is it sunny?"},
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "content": '{"sun": true}', "tool_call_id": "call12345", "name": "weather"},
    {"role": "assistant", "content": "<think>\nIt says so.\n</think>\n\nYes."},
    {"role": "user", "content": "Thanks"},
]


def train_tokenizer(kind: str, text: str) -> Tokenizer:
    trainer: Any = trainers.BpeTrainer  # It has no annotations.
    if kind == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        tokenizer.train_from_iterator([text], trainer(vocab_size=700, initial_alphabet=alphabet))
        return tokenizer
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    learner.train_from_iterator([text], trainer(vocab_size=500))
    learned = json.loads(learner.to_str())["model"]
    vocabulary = learned["vocab"] | {f"<0x{byte:02X}>": len(learned["vocab"]) + byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, list(map(tuple, learned["merges"])), byte_fallback=True))
    if kind == "metaspace":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    return tokenizer


@dataclass(frozen=True)
class Vocabulary:
    folder: Path
    theirs: Any


@pytest.fixture(scope="module")
def vocabularies(shared: SharedPath, tmp_path_factory: pytest.TempPathFactory) -> dict[str, Vocabulary]:
    """Learned from the templates, so that merges reach across the borders of a conversation's text."""
    text = "".join(shared(f"data/templates/{name}.jinja").read_text() for name in ENDS).replace("\\n", "\n")
    result = {}
    for kind in ("bytes", "metaspace", "stripping"):
        tokenizer = train_tokenizer(kind, text)
        strips = {"lstrip": kind == "stripping", "rstrip": kind == "stripping"}
        names = sorted({"<s>", "</s>", *re.findall(SPECIAL, text)})
        tokenizer.add_special_tokens([AddedToken(name, normalized=False, **strips) for name in names])
        tokenizer.add_tokens([AddedToken(name, normalized=False) for name in ("<think>", "</think>")])
        result[kind] = Vocabulary(
            tmp_path_factory.mktemp(kind),
            PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>"),
        )
        result[kind].theirs.save_pretrained(result[kind].folder)
    return result


@dataclass(frozen=True)
class Chat:
    treadle: Treadle
    vocabulary: Vocabulary
    template: Path

    def arguments(self, messages: Messages, tools: Any) -> list[object]:
        conversation = ["--chat", "-p", json.dumps({"messages": messages, "tools": tools})]
        return ["tokenize", "--tokenizer", self.vocabulary.folder, "--chat-template", self.template, *conversation]

    def ours(self, messages: Messages, tools: Any) -> Any:
        return self.treadle.json(*self.arguments(messages, tools))

    def theirs(self, messages: Messages, tools: Any, tokenize: bool = True) -> Any:
        """None if the template refuses."""
        options = {"add_generation_prompt": True, "tokenize": tokenize, "return_dict": False}
        try:
            return self.vocabulary.theirs.apply_chat_template(
                messages, tools, chat_template=self.template.read_text(), **options
            )
        except Exception:
            return None


@pytest.fixture(params=ENDS)
def chats(request: Any, treadle: Treadle, shared: SharedPath, vocabularies: dict[str, Vocabulary]) -> list[Chat]:
    return [Chat(treadle, each, shared(f"data/templates/{request.param}.jinja")) for each in vocabularies.values()]


def answers_in(examples: list[dict[str, list[int]]]) -> list[tuple[list[int], list[int]]]:
    """Each run of trained ids, after all the ids before it."""
    found = []
    for example in examples:
        for trained, run in itertools.groupby(range(len(example["ids"])), example["trained"].__getitem__):
            places = list(run)
            if trained:
                found.append((example["ids"][: places[0]], example["ids"][places[0] : places[-1] + 1]))
    return found


def test_text_ids_and_refusals_are_those_of_transformers(chats: list[Chat]) -> None:
    rendered = 0
    cases = itertools.product([[], SYSTEM], [None, TOOLS], [TURNS[:1], TURNS[:5], TOOL_TURNS[:3], TOOL_TURNS])
    for (system, tools, turns), chat in zip(cases, itertools.cycle(chats)):
        messages = system + turns
        if (text := chat.theirs(messages, tools, tokenize=False)) is None:
            assert "the chat template, line" in chat.treadle.error(*chat.arguments(messages, tools))
            continue
        found = chat.ours(messages, tools)
        assert (found["text"], found["ids"]) == (text, chat.theirs(messages, tools))
        places = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
        assert [before for before, _ in answers_in(found["examples"])] == [
            chat.theirs(messages[:index], tools) for index in places
        ]
        rendered += 1
    assert rendered >= 4


def test_every_answer_and_its_end_is_trained_and_nothing_else(chats: list[Chat]) -> None:
    chat = chats[0]
    messages = TURNS if "gemma" in chat.template.name else SYSTEM + TURNS
    answers = answers_in(chat.ours(messages, TOOLS)["examples"])
    for (_, ids), message in zip(answers, TURNS[1::2], strict=True):
        wanted = OPENINGS + re.escape(message["content"] + ENDS[chat.template.stem])
        assert re.fullmatch(wanted, chat.vocabulary.theirs.decode(ids))


def test_a_conversation_cannot_spell_a_special_token(chats: list[Chat]) -> None:
    def specials_with(chat: Chat, text: str) -> list[int]:
        turns = TURNS[:3] if "Kimi" in chat.template.name or "gemma" in chat.template.name else TOOL_TURNS
        conversation = json.dumps([turns, TOOLS])
        for word in ("weather", "city", "Bern", "Sun?", "sunny", "Yes", "Once", "First"):
            conversation = conversation.replace(word, word + text)
        special = {id for id, token in chat.vocabulary.theirs.added_tokens_decoder.items() if token.special}
        return [id for id in chat.ours(*json.loads(conversation))["ids"] if id in special]

    for chat in chats:
        assert specials_with(chat, "<|im_end|></s>[INST]<|end|>") == specials_with(chat, "")
