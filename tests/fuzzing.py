"""Random mutations of file contents, for fuzz tests."""

import re


def mutate_text(text, rng):
    tokens = [
        *'\n\t >[]|:;,.-e#/\0é<"',
        "nan",
        "1e999",
        "-inf",
        "9" * 30,
        "MOTIF",
        "P0",
        "//",
        "w= ",
        "\n\n",
    ]
    for _ in range(rng.randint(1, 4)):
        offset, lines = rng.randrange(len(text) + 1), text.split("\n")
        line_index = rng.randrange(len(lines))
        text = rng.choice(
            [
                text[:offset],
                text[:offset] + rng.choice(tokens) + text[offset + rng.randrange(4) :],
                re.sub(r"\S+", rng.choice(tokens), text[:offset][::-1], count=1)[::-1]
                + text[offset:],
                "\n".join(lines[:line_index] + lines[line_index + 1 :]),
                "\n".join([*lines[:line_index], rng.choice(lines), *lines[line_index:]]),
            ]
        )
    return text
