"""The simulation can fail. Each test breaks the product in one place, and a random story catches it."""

import pytest

from cqnode.node.client.connected_desk import ConnectedDesk
from cqnode.node.federation import keyring
from cqnode.node.knowledge import ledger, projection, voting
from cqnode.node.store import records
from cqnode.node.store.sqlite import connection, database
from cqnode.schema.fields import new_id
from cqnode.sync import retention, state, tally, verifier
from cqnode.sync.records import Verdict
from cqnode.sync.trust import Trust
from simulation.playing import Failure, play, shorten


def laptops_send_local_units(patch):
    patch(ConnectedDesk, "stays_here", lambda desk, tier: False)


def partners_get_the_private_feed(patch):
    patch(records, "may_see", lambda audience, tier: True)


def commits_are_not_synced(patch):
    patch(database, "_PRAGMAS", [pragma.replace("= FULL", "= NORMAL") for pragma in database._PRAGMAS])


def a_resent_vote_has_a_new_key(patch):
    vote = voting.vote
    patch(voting, "vote", lambda *given: vote(*given[:4], new_id()))


def a_revocation_signs_nothing_again(patch):
    async def nothing(*_):
        pass

    patch(keyring, "_sign_again", nothing)


def signatures_are_not_checked(patch):
    patch(verifier, "_check", lambda claims: [True] * len(claims))


def rulings_are_ignored(patch):
    patch(Trust, "verdict", lambda trust, org, domains: Verdict.TRUST)


def votes_count_in_order_of_arrival(patch):
    def as_they_came(votes, us, cleared):
        votes = list(votes)
        return sorted(tally.counted(votes, us, cleared), key=votes.index)

    patch(state, "counted", as_they_came)


def retractions_are_ignored(patch):
    for module in (state, retention, ledger, projection):
        patch(module, "retractions", lambda records, trust: [])


def erased_text_stays_in_the_log(patch):
    async def done(connection):
        return True

    patch(connection.SqliteConnection, "scrub", done)


@pytest.mark.parametrize(
    ("promise", "fault", "first_seed"),
    [
        (1, laptops_send_local_units, 2),
        (1, partners_get_the_private_feed, 0),
        (2, commits_are_not_synced, 0),
        (2, a_resent_vote_has_a_new_key, 16),
        (2, a_revocation_signs_nothing_again, 1),
        (3, signatures_are_not_checked, 4),
        (3, rulings_are_ignored, 4),
        (4, votes_count_in_order_of_arrival, 1),
        (5, retractions_are_ignored, 2),
        (5, erased_text_stays_in_the_log, 2),
    ],
)
def test_a_broken_promise_is_caught(monkeypatch, promise, fault, first_seed):
    """`first_seed` only saves time: it is the lowest that was seen to catch the fault."""
    fault(monkeypatch.setattr)
    with pytest.raises(Failure) as caught:
        for seed in range(first_seed, first_seed + 40):
            play(seed)
    assert caught.value.promise == promise


def test_a_failure_prints_steps_that_replay_it_and_can_be_shortened(monkeypatch):
    partners_get_the_private_feed(monkeypatch.setattr)
    with pytest.raises(Failure, match="# seed 3: promise 1 is broken") as caught:
        play(3)
    with pytest.raises(Failure) as replayed:
        play(3, str(caught.value).splitlines())
    assert str(replayed.value) == str(caught.value)
    shortened = shorten(caught.value)
    assert shortened.promise == 1
    assert len(shortened.steps) < len(caught.value.steps)
