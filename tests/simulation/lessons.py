"""Lessons are named L1, L2 and so on. Each holds a word of its own, by which it can be traced anywhere."""

import re

EVERY_LESSON = "simulated"
DOMAINS = ("odd", "even")
ANNOTATION = "zqannotation"  # In extensions, which stay in the organisation.
FLAG_DETAIL = "zqdetail"  # In flags' details, which stay on the node that took them.


def summary(lesson):
    return f"Mind the zq{lesson[1:]}qz"


def proposal(lesson, **more):
    return {
        "domains": [EVERY_LESSON, DOMAINS[int(lesson[1:]) % 2 == 0]],
        "insight": {"summary": summary(lesson), "detail": "It was seen twice.", "action": "Check it."},
        "extensions": {"simulation:note": ANNOTATION},
        **more,
    }


def lessons_in(data):
    return {f"L{number.decode()}" for number in re.findall(rb"zq(\d+)qz", data)}


def ids_in(data):
    return {found.decode() for found in re.findall(rb"ku_[0-9a-f]{32}", data)}
