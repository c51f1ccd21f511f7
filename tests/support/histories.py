"""Random sets of records, on so few ids, times and texts that they often collide."""

import random

from hypothesis import strategies as st

from cqnode.schema.lessons import Content, Tier
from cqnode.sync.keys import SecretKey
from cqnode.sync.records import Baseline, Ref, Retraction, Ruling, Signed, Supersession, UnitRecord, Vote
from support.lessons import lesson
from support.signers import Organisation, seeded_key


def _organisation(name):
    organisation = Organisation(name, seeded_key(f"{name} root"), seeded_key(f"{name} node"))
    organisation.spare = seeded_key(f"{name} spare")
    organisation.certificates = [organisation.certificate, organisation.key_record(organisation.spare)]
    return organisation


ORGANISATIONS = US, *PARTNERS, STRANGER = [_organisation(name) for name in ("us", "near", "far", "stranger")]
KEYS: dict[str, SecretKey] = {key.id: key for one in ORGANISATIONS for key in (one.key, one.spare, one.root)}
KEY_RECORDS = [signed.record for one in ORGANISATIONS for signed in one.certificates]
IDS = [f"ku_{digit * 32}" for digit in "abc"]
_VOTE_IDS = [digit * 32 for digit in "0123456789"]
_CONTENTS = [Content.model_validate(lesson(tag, [tag])) for tag in ("sql", "css")]
_BASELINE = Baseline(confidence=90, confirmations=5, observed_at=0, confirmed_at=1)


def revocation(organisation):
    return organisation.key_record(organisation.spare, revoked=True).record


def signed(record):
    return Signed.by(KEYS[record.key], record)


def _record(dice, known):
    by = dice.choice([US, *ORGANISATIONS])
    private = by is US and dice.random() < 0.5
    said = {"org": by.org, "key": dice.choice([by.key, by.spare]).id, "time": dice.randrange(1, 6)}
    said["audience"] = Tier.PRIVATE if private else Tier.PUBLIC
    own = Ref(by.org, dice.choice(IDS))
    some, other = dice.choices(known or [own], k=2)
    match dice.choices(["unit", "vote", "supersession", "retraction", "ruling"], [4, 10, 2, 0.5, 3])[0]:
        case "unit":
            known.append(own)
            inside = {"baseline": dice.choice([None, _BASELINE]), "extensions": {"us:n": dice.randrange(2)}}
            return UnitRecord(**said, unit=own, content=dice.choice(_CONTENTS), **inside if private else {})
        case "vote":
            return Vote(**said, unit=some, id=dice.choice(_VOTE_IDS), flag=dice.choice([None, None, "stale"]))
        case "supersession":
            return Supersession(**said, unit=own, successor=other)
        case "retraction":
            return Retraction(**said, unit=own)
    said |= {"org": US.org, "key": dice.choice([US.key, US.spare]).id, "audience": Tier.PRIVATE}
    standing = {"subject": dice.choice(PARTNERS).org, "domains": dice.choice([None, ["sql"]])}
    return Ruling(
        **said,
        **dice.choice(
            [
                {"verdict": dice.choice(["trust", "review", "distrust"]), **standing},
                {"verdict": "accept", "unit": some, "fingerprint": dice.choice(_CONTENTS).fingerprint()},
                {"verdict": "block", "unit": some},
                {"verdict": "clear", "unit": some, "flags": dice.sample(_VOTE_IDS, 5)},
            ]
        ),
    )


def history(seed, length):
    """It begins with our trusting both partners."""
    dice, known = random.Random(seed), []
    said = {"org": US.org, "key": US.key.id, "time": 0, "audience": Tier.PRIVATE, "verdict": "trust"}
    return [Ruling(**said, subject=one.org) for one in PARTNERS] + [
        _record(dice, known) for _ in range(length)
    ]


histories = st.builds(history, st.integers(0, 2**32), st.integers(5, 60))
