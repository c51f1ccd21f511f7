"""What each puller last asked for. It is only remembered to spare work, and may be forgotten at any time."""

import sys
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from cqnode.node.accounts.caller import Caller
from cqnode.node.node import Node
from cqnode.schema.errors import Conflict
from cqnode.sync.feed import FeedRequest, selection_of

MAX_SUBSCRIPTIONS = 2048


@dataclass
class Subscription:
    selection: str
    organisations: list[str]
    former: list[str]
    # Nothing for this puller lies between that cursor and this number of the sequence. The cursor cannot
    # say so itself, since it would then move with private writes.
    empty_stretch: tuple[str, int] = ("", 0)


_by_credential: WeakKeyDictionary[Node, dict[str, Subscription]] = WeakKeyDictionary()


def subscription_for(node: Node, caller: Caller, request: FeedRequest) -> Subscription:
    remembered = _by_credential.setdefault(node, {})
    subscription = remembered.pop(caller.credential_id, None)
    named = request.organisations
    selection = request.selection if named is None else selection_of(named, request.former)
    if subscription is None or subscription.selection != selection:
        if named is None or selection is None:
            raise Conflict("This node does not know that selection. Send `organisations` in full")
        subscription = Subscription(selection, [*map(sys.intern, named)], [*map(sys.intern, request.former)])
    remembered[caller.credential_id] = subscription
    if len(remembered) > MAX_SUBSCRIPTIONS:
        del remembered[next(iter(remembered))]
    return subscription
