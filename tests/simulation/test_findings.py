"""Stories in which a promise was once broken, or which random ones seldom tell."""

import pytest

from simulation.playing import play

OFFICES = "organisation acme; office acme2 acme"
PARTNERS = "organisation acme; organisation bolt; pair bolt acme"

FINDINGS = {
    "a vote sent again to a restored node counts once": f"""{OFFICES}; laptop ann acme
        propose acme L1; approve acme L1; sync ann; backup acme
        lose ann acme; confirm ann L1; restore acme; sync ann""",
    "retracting a unit on a cycle frees the others": f"""{OFFICES}
        propose acme L1; propose acme L2; approve acme L1; approve acme L2; stall acme acme2
        supersede acme L1 L2; supersede acme2 L2 L1; heal acme acme2; retract acme L2""",
    "a vote signed again keeps its place": f"""{OFFICES}
        propose acme L1; approve acme L1; confirm acme2 L1; flag acme L1; revoke acme acme2""",
    "a pending copy goes with a unit that was retracted before it was seen": f"""{OFFICES}; cut acme acme2
        propose acme L1; propose acme2 L1; approve acme L1; retract acme L1""",
    "a laptop is told that its proposal is a copy of a retracted one": f"""{OFFICES}; laptop ann acme
        cut ann acme; propose ann L1; cut acme acme2; propose acme2 L1; retract acme2 L1""",
    "a restore does not bring back a retracted proposal's copy": f"""{OFFICES}; laptop ann acme
        cut ann acme; propose ann L1; backup ann; heal ann acme; sync ann; approve acme L1; retract acme L1
        restore ann blank""",
    "a flag's detail goes with a unit that was no longer served": f"""{PARTNERS}
        propose acme L1; publish acme L1; flag bolt L1; rule bolt acme distrust; retract acme L1""",
    "a flag's detail goes with a unit whose key was revoked": f"""{PARTNERS}
        propose acme L1; publish acme L1; flag bolt L1; revoke acme acme newest 60; retract acme L1""",
    "a queued flag's detail goes with its unit": f"""{PARTNERS}; laptop ann bolt
        propose acme L1; publish acme L1; sync ann; cut ann bolt; flag ann L1; retract acme L1""",
    "a restored node retracts for its partners": f"""{PARTNERS}
        propose acme L1; approve acme L1; backup acme; publish acme L1; cut acme bolt; restore acme
        retract acme L1""",
    "an expelled office's unseen retraction is void": f"""{OFFICES}; laptop ann acme2
        propose acme L1; approve acme L1; sync ann; stall acme acme2; retract acme2 L1; sync ann
        revoke acme acme2""",
    "a partner that missed two revocations keeps the unit": f"""{OFFICES}; organisation bolt; pair bolt acme
        propose acme L1; publish acme L1; stall acme bolt; rotate acme
        revoke acme acme oldest; revoke acme acme""",
    "offices that revoked each other's keys meet again once they have new ones": f"""{OFFICES}
        cut acme acme2; revoke acme acme2; revoke acme2 acme; propose acme L1; approve acme L1""",
    "a retraction crosses a publication": f"""{OFFICES}; organisation bolt; pair bolt acme2
        propose acme L1; approve acme L1; stall acme acme2; publish acme2 L1; retract acme L1; cut bolt acme2
        heal acme acme2; revoke acme2 acme2""",
    "an office that could not sign retracts for partners once it can": f"""{OFFICES}
        organisation bolt; pair bolt acme2; propose acme L1; approve acme L1; rotate acme2; backup acme
        publish acme L1; stall acme acme2; restore acme; retract acme L1; revoke acme acme2""",
}


def steps(story):
    return story.replace(";", "\n").splitlines()


@pytest.mark.parametrize("finding", FINDINGS)
def test_promises_hold(finding):
    assert not play(script=steps(FINDINGS[finding])).refused


def test_a_local_copy_of_a_retracted_unit_cannot_be_shared():
    story = f"{OFFICES}; propose acme L1 local; propose acme2 L1; retract acme2 L1; share acme L1"
    [refusal] = play(script=steps(story)).refused
    assert refusal.startswith("share acme L1: RetractedCopy")
