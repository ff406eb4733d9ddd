"""Writes 400 model-written chats, in which requests about a house are answered with commands in JSON."""

import argparse
import json
import random
from pathlib import Path

ROOMS = ["kitchen", "bedroom", "hall", "garage", "office", "attic", "cellar", "bathroom", "porch", "living room"]
DEVICES = ["lamp", "fan", "heater", "radio", "speaker", "screen"]
WORDINGS = {
    "on": [
        "Turn on the {room} {device}.",
        "Could you start the {device} in the {room}?",
        "I need the {room} {device} on.",
    ],
    "off": [
        "Switch the {room} {device} off.",
        "Please stop the {device} in the {room}.",
        "Nobody is in the {room}, so kill the {device}.",
    ],
    "set": ["Set the {room} {device} to {level}%.", "In the {room}, put the {device} at {level} percent."],
}


def exchange(draw: random.Random) -> list[dict[str, str]]:
    action = draw.choice(list(WORDINGS))
    command: dict[str, object] = {"room": draw.choice(ROOMS), "device": draw.choice(DEVICES), "action": action}
    if action == "set":
        command["level"] = draw.randrange(5, 100, 5)
    request = draw.choice(WORDINGS[action]).format(**command)
    return [{"role": "user", "content": request}, {"role": "assistant", "content": json.dumps(command)}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the JSON Lines file to write")
    arguments = parser.parse_args()
    draw = random.Random(1)
    chats = [[turn for _ in range(draw.choice([1, 1, 2])) for turn in exchange(draw)] for _ in range(400)]
    arguments.output.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))


if __name__ == "__main__":
    main()
