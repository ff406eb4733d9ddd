"""Writes short tales to train on, by filling in the model-written templates in plots.txt."""

import argparse
import random
import re
from pathlib import Path

SEPARATOR = "[CLR]"

# A name always belongs to the same animal, so that a very small model can learn who is who.
CAST = {
    "she": {
        "Hazel": "rabbit", "Maud": "badger", "Poppy": "mouse", "Nell": "fox", "Clara": "duck",
        "Tilly": "squirrel", "Ivy": "cat", "Rose": "hedgehog", "Greta": "goat", "Wilma": "weasel",
    },
    "he": {
        "Otto": "otter", "Ben": "bear", "Finn": "frog", "Hugo": "mole", "Sam": "dog",
        "Jasper": "crow", "Leo": "lamb", "Martin": "beaver", "Percy": "pig", "Tom": "tortoise",
    },
}  # fmt: skip
PRONOUNS = {"she": {"he": "she", "him": "her", "his": "her"}, "he": {"he": "he", "him": "him", "his": "his"}}

# Each tale draws one of each.
WORDS = {
    "trait": "kind|curious|cheerful|quiet|clever|sleepy|gentle|eager|patient|little|young|old",
    "home": "cottage|house|cabin|hut|windmill|tower",
    "where": "by the river|at the edge of the wood|on top of a hill|beside the sea|under an oak tree|near the village",
    "place": "meadow|orchard|forest|market|pond|bridge|valley|garden|harbor|old mill",
    "color": "red|blue|green|yellow|white|purple|orange|golden",
    "thing": "scarf|hat|key|bell|book|button|ribbon|whistle|mitten|spoon|marble|umbrella",
    "food": "apple pie|plum cake|warm bread|cherry tart|honey cake|berry jam|gingerbread|rice pudding",
    "drink": "tea|cocoa|warm milk|lemonade|apple juice",
    "plant": "sunflower|pear tree|rose bush|cherry tree|bean plant|apple tree",
    "craft": "boat|kite|cart|swing|bench|ladder",
    "instrument": "flute|fiddle|drum|harp|trumpet|banjo",
    "season": "spring|summer|autumn",
    "weather": "sunny|windy|bright|misty|cool|quiet",
    "number": "three|four|five|six|seven",
}

CHOICE = re.compile(r"<([^<>]*)>")
ARTICLE_BEFORE_VOWEL = re.compile(r"\b([Aa]) (?=[aeiou])")


def read_sections(path: Path) -> dict[str, list[str]]:
    """Maps each "== name" heading to the paragraphs under it."""
    sections = {}
    for section in path.read_text(encoding="utf-8").split("\n== ")[1:]:
        name, body = section.split("\n", 1)
        sections[name] = [" ".join(paragraph.split()) for paragraph in body.strip().split("\n\n")]
    return sections


def draw_slots(rng: random.Random) -> dict[str, str]:
    characters = [(name, animal, gender) for gender, names in CAST.items() for name, animal in names.items()]
    (hero, animal, gender), (friend, friend_animal, _) = rng.sample(characters, 2)
    slots = {slot: rng.choice(words.split("|")) for slot, words in WORDS.items()}
    slots |= {"hero": hero, "animal": animal, "friend": friend, "friend_animal": friend_animal}
    for slot, pronoun in PRONOUNS[gender].items():
        slots |= {slot: pronoun, slot.capitalize(): pronoun.capitalize()}
    return slots


def tell_tale(sections: dict[str, list[str]], rng: random.Random) -> str:
    plot = rng.choice([paragraphs for name, paragraphs in sections.items() if name.startswith("plot")])
    text = "\n\n".join([rng.choice(sections["openings"]), *plot, rng.choice(sections["endings"])])
    while CHOICE.search(text):
        text = CHOICE.sub(lambda choice: rng.choice(choice[1].split("|")), text)
    return ARTICLE_BEFORE_VOWEL.sub(r"\1n ", text.format_map(draw_slots(rng)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--tales", type=int, default=8000, help="how many; each is about 700 bytes")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    sections = read_sections(Path(__file__).with_name("plots.txt"))
    rng = random.Random(arguments.seed)
    tales = (f"{tell_tale(sections, rng)}\n{SEPARATOR}" for _ in range(arguments.tales))
    arguments.output.write_text("".join(tales), encoding="utf-8")


if __name__ == "__main__":
    main()
