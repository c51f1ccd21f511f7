"""Made-up units and queries. Tags and words are drawn by Zipf's law, as they are in real text."""

import json
import random
import string
from itertools import accumulate
from urllib.parse import urlencode

LANGUAGES = ["python", "go", "rust", "typescript", "java", "ruby", "c", "kotlin"]


class Workload:
    """By default, units of about 700 bytes with 2 to 5 of 2,000 tags."""

    def __init__(self, seed=1, tags=2000, tags_per_unit=(2, 5), detail_words=55):
        self._random = random.Random(seed)
        self._tags = self._zipf([f"tag-{number}" for number in range(tags)])
        self._words = self._zipf([self._word() for _ in range(30_000)])
        self._tags_per_unit = tags_per_unit
        self._detail_words = detail_words

    def _word(self):
        return "".join(self._random.choices(string.ascii_lowercase, k=self._random.randint(3, 9)))

    def _zipf(self, items):
        weights = list(accumulate(1 / rank for rank in range(1, len(items) + 1)))
        return lambda count: self._random.choices(items, cum_weights=weights, k=count)

    def tags(self, count):
        drawn = set()
        while len(drawn) < count:
            drawn.update(self._tags(1))
        return sorted(drawn)

    def text(self, words):
        return " ".join(self._words(words))

    def unit(self):
        return {
            "domains": self.tags(self._random.randint(*self._tags_per_unit)),
            "insight": {
                "summary": self.text(9),
                "detail": self.text(self._detail_words),
                "action": self.text(14),
            },
            "context": {"languages": [self._random.choice(LANGUAGES)]},
        }

    def write_units(self, path, count):
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(self.unit()) + "\n" for _ in range(count))
        return path

    def draw_tags_from(self, path):
        """Ask for the tags of a file of real units, the commonest most often."""
        with path.open(encoding="utf-8") as file:
            tags = [tag for line in file for tag in json.loads(line)["domains"]]
        self._tags = self._zipf(sorted(sorted(set(tags)), key=tags.count, reverse=True))

    def queries(self, count=5000, tags=(1, 3), **more):
        """Distinct query strings."""
        distinct = {}
        while len(distinct) < count:
            domains = self.tags(self._random.randint(*tags))
            distinct[
                urlencode({"domains": domains, "languages": self._random.choice(LANGUAGES), **more}, True)
            ] = None
        return list(distinct)
