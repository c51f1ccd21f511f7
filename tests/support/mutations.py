"""Seeded damage to good input: to its bytes, or to one value inside its JSON."""

import json

_ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 2**31, 2**63, 10**30, 1e308, float("nan"), float("inf")),
    *(
        "",
        " ",
        "\0",
        "\ud800",
        "\n",
        "İ" * 64,
        "x" * 9000,
        "%s{0}'\"",
        "http://[",
        "http://a:99999",
        "http://xn--",
    ),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "local", "private", "public", "duplicate"),
    *([], [[]], [None], [""], {}, {"": {}}, {"a:b": 10**30}, json.loads("[" * 150 + "]" * 150)),
]
_ODD_BYTES = [bytes([byte]) for byte in b'\0\xff\r\n "\\,:=.#[]{}'] + [
    b"\xef\xbb\xbf",
    b"/*",
    b"//",
    b"9" * 5000,
]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def with_odd_value(dice, text):
    """Raises ValueError unless `text` is JSON."""
    top = [json.loads(text)]
    places = list(_places(top))
    holder, key = dice.choice(places)
    other_holder, other_key = dice.choice(places)
    if holder is not top and dice.random() < 0.15:
        del holder[key]
    else:
        new = dice.choice(_ODD_VALUES) if dice.random() < 0.7 else other_holder[other_key]
        holder[key] = json.loads(json.dumps(new))
    return json.dumps(top[0]).encode()


def with_odd_bytes(dice, data):
    start = dice.randrange(len(data) + 1)
    end = start + dice.choice([0, 1, 1, 8, len(data)])
    return data[:start] + dice.choice([b"", data[start:end] * 2, *dice.sample(_ODD_BYTES, 4)]) + data[end:]


def mutated(dice, data):
    """JSON Lines have one line changed."""
    lines = data.split(b"\n")
    place = dice.randrange(len(lines))
    if dice.random() < 0.3:
        return with_odd_bytes(dice, data)
    try:
        lines[place] = with_odd_value(dice, lines[place])
    except ValueError, RecursionError:
        return with_odd_bytes(dice, data)
    return b"\n".join(lines)
