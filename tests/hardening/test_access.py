"""Who may do what: every route and MCP tool, as every kind of caller. One missing from its table fails."""

import re
from base64 import b64decode

import pytest

from cqnode.node.accounts.api_keys import KeyRequest, create_key
from cqnode.node.accounts.caller import OPERATOR, Role, Scope
from cqnode.node.accounts.credentials import mint
from cqnode.node.accounts.users import add_user
from cqnode.node.agent.mcp.tools import TOOLS
from cqnode.node.api.app import build_app
from cqnode.node.console.guards import form_token
from cqnode.node.federation.peers import remove_peer
from cqnode.schema.fields import new_id
from cqnode.schema.times import now_ms
from support.lessons import lesson
from support.peers import SimulatedPeer

METRICS_TOKEN = "the token of a scraper"
PRIVATE_WORD = "Zanzibar"

ADMIN = {"admin"}
REVIEWERS = {"reviewer", *ADMIN}
PEOPLE = {"member", *REVIEWERS}
KEY = {"key"}  # It belongs to an admin, which must make no difference.
PEERS = {"partner", "office"}
READERS = {"anonymous", *KEY, *PEOPLE}
REVOKED = {"revoked key", "revoked session", "expired key", "removed partner"}
ANYONE = {"scraper", *READERS, *PEERS, *REVOKED}

API = {
    "GET /health": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /knowledge": READERS,
    "GET /knowledge/stats": READERS,
    "GET /knowledge/{unit_id}": READERS,
    "GET /knowledge/{unit_id}/provenance": READERS,
    "POST /knowledge": KEY,
    "POST /knowledge/{unit_id}/confirmations": KEY,
    "POST /knowledge/{unit_id}/flags": KEY,
    "GET /outbox/account": KEY,
    "POST /outbox/deliveries": KEY,
    "POST /outbox/verdicts": KEY,
    "GET /review/queue": REVIEWERS,
    "GET /review/units": REVIEWERS,
    "GET /review/stats": REVIEWERS,
    "GET /review/{unit_id}": REVIEWERS,
    "POST /review/{unit_id}/approve": REVIEWERS,
    "POST /review/{unit_id}/reject": REVIEWERS,
    "POST /review/{unit_id}/publish": REVIEWERS,
    "POST /review/{unit_id}/retract": REVIEWERS,
    "POST /auth/login": ANYONE,
    "POST /auth/logout": PEOPLE,
    "GET /oauth/providers": ANYONE,
    "POST /oauth/native/start": ANYONE,
    "POST /oauth/native/exchange": ANYONE,
    "GET /users/me": PEOPLE,
    "POST /users/me/username": PEOPLE,
    "GET /users/me/api-keys": PEOPLE,
    "POST /users/me/api-keys": PEOPLE,
    "POST /users/me/api-keys/{key_id}/revoke": PEOPLE,
    "GET /federation/hello": ANYONE,
    "POST /federation/pair": ANYONE,
    "POST /federation/feed": PEERS | KEY,
}
OTHER_ROUTES = {
    "GET /.well-known/cq-node.json": ANYONE,
    "GET /openapi.json": ANYONE,
    "GET /metrics": {"scraper", *ADMIN},
    "POST /mcp": KEY,
}
CONSOLE = {
    "GET /static/{name}": ANYONE,
    "GET /{page}": ANYONE,  # The page that says there is no such page.
    "GET /sign-in": ANYONE,
    "POST /sign-in": ANYONE,
    "GET /setup": set(),  # There is an admin already.
    "POST /setup": set(),
    "GET /": PEOPLE,
    "POST /sign-out": PEOPLE,
    "GET /terminal": PEOPLE,
    "POST /terminal": PEOPLE,
    "GET /connect": PEOPLE,
    "POST /connect": PEOPLE,
    "POST /connect/{key_id}/revoke": PEOPLE,
    "GET /account": PEOPLE,
    "POST /account/password": PEOPLE,
    "POST /account/sign-out": PEOPLE,
    "GET /review": REVIEWERS,
    "GET /review/list": REVIEWERS,
    "POST /decide": REVIEWERS,
    "GET /publish": REVIEWERS,
    "GET /knowledge": REVIEWERS,
    "GET /knowledge/{unit_id}": REVIEWERS,
    "GET /knowledge/{unit_id}/edit": REVIEWERS,
    "POST /knowledge/{unit_id}/edit": REVIEWERS,
    "POST /knowledge/{unit_id}/supersede": REVIEWERS,
    "GET /peers": ADMIN,
    "GET /peers/nearby": ADMIN,
    "POST /peers/invite": ADMIN,
    "POST /peers/preview": ADMIN,
    "POST /peers/join": ADMIN,
    "POST /peers/trust": ADMIN,
    "POST /peers/{peer_id}/remove": ADMIN,
    "GET /people": ADMIN,
    "POST /people": ADMIN,
    "POST /people/role": ADMIN,
    "POST /people/password": ADMIN,
    "POST /people/remove": ADMIN,
    "POST /people/keys/{key_id}/revoke": ADMIN,
    "GET /history": ADMIN,
    "GET /history/agents": ADMIN,
}
ROUTES = {route.replace(" ", " /api/v1"): who for route, who in API.items()} | OTHER_ROUTES | CONSOLE

# The tools that a key may call under each policy. Over HTTP there are no local units to share or forget.
STRICT = {"query", "get", "status", "provenance", "doctor"}
DEFAULT = {"preview", "propose", "confirm", "flag", *STRICT}
NEVER = {"share", "forget"}


class Cast:
    """A token for each kind of caller."""

    async def assemble(self, site, start_site):
        self.site, node = site, site.node
        self.users = {role: await add_user(node, OPERATOR, f"a-{role}", role, None) for role in Role}
        key = await create_key(node, OPERATOR, "a-admin", KeyRequest(name="test", ttl="1d"))
        office = await start_site("office")
        await office.join(site, same_org=True)
        [as_office] = await office.node.store.read.peers.all()
        await office.stop()
        self.tokens = {
            "anonymous": "",
            "scraper": METRICS_TOKEN,
            "key": key["token"],
            "office": as_office.token,
            "partner": await self._partner("kept"),
            "removed partner": await self._partner("removed"),
            "revoked key": await self._token(Scope.KEY, Role.ADMIN, revoked_at=now_ms()),
            "revoked session": await self._token(Scope.SESSION, Role.ADMIN, revoked_at=now_ms()),
            "expired key": await self._token(Scope.KEY, Role.ADMIN, expires_at=now_ms()),
        }
        await remove_peer(node, OPERATOR, "removed", False)
        await self.sign_in()
        return self

    async def sign_in(self):
        self.tokens |= {role.value: await self._token(Scope.SESSION, role) for role in Role}

    async def _partner(self, name):
        peer = await SimulatedPeer(name).start()
        await peer.pair_with(self.site)
        await peer.stop()
        return peer.token

    async def _token(self, scope, role, **lapse):
        credential, token = mint(scope, self.users[role]["id"])
        await self.site.node.store.write(lambda tables: tables.credentials.put(credential._replace(**lapse)))
        return token

    async def call(self, who, method, path, **options):
        """The token goes both as a bearer and as the console's cookie. Gives None if it is refused."""
        token, node_id = self.tokens[who], self.site.node.identity.facts.node
        headers = {"Accept": "application/json, text/event-stream"}
        if token:
            headers |= {
                "Authorization": f"Bearer {token}",
                "Cookie": f"cqnode-session-{node_id[-8:]}={token}",
            }
        async with self.site.anonymous.session.request(
            method, self.site.url + path, headers=headers, allow_redirects=False, **options
        ) as reply:
            assert reply.status < 500, (who, method, path)
            signs_out = any(name.startswith("cqnode-session") for name in reply.cookies)
            is_sent_away = reply.headers.get("Location", "").startswith("/sign-in") and not signs_out
            return None if reply.status in (401, 403) or is_sent_away else await reply.text()


@pytest.fixture
def cast_on(start_site):
    async def start(**settings):
        site = await start_site("acme", metrics_token=METRICS_TOKEN, **settings)
        cast = await Cast().assemble(site, start_site)
        assert cast.tokens.keys() == ANYONE
        return cast

    return start


def body_for(route, cast, who):
    if route in CONSOLE:
        setup = (
            {"username": "new", "password": "long enough", "again": "long enough"} if "setup" in route else {}
        )
        return {"data": setup | {"form_token": form_token(cast.tokens[who])}}
    return {"json": {"organisations": [cast.site.org]}}


def readable(reply):
    """With the payloads of any signed records."""
    return reply + "".join(b64decode(one).decode() for one in re.findall(r'"payload":"(.*?)"', reply))


async def test_the_tables_have_every_route_and_tool(site):
    served = {f"{route.method} {route.resource.canonical}" for route in build_app(site.node).router.routes()}
    assert served == ROUTES.keys()
    assert TOOLS.keys() == DEFAULT | NEVER


async def test_each_route_lets_in_its_callers_and_shows_outsiders_nothing_private(cast_on):
    cast = await cast_on()
    private_id = await cast.site.approved(lesson(PRIVATE_WORD))
    let_in, shown_private = {}, set()
    for route in ROUTES:
        method, pattern = route.split()
        is_used_up = pattern.endswith(("/publish", "/retract"))
        unit_id = await cast.site.approved() if is_used_up else private_id
        path = pattern.format(unit_id=unit_id, key_id=new_id(), peer_id=new_id(), name="icon.svg", page="a")
        let_in[route] = set()
        for who in sorted(ANYONE, key=lambda who: who in ROUTES[route]):
            body = body_for(route, cast, who) if method == "POST" else {"params": {"domains": "testing"}}
            if (reply := await cast.call(who, method, path, **body)) is not None:
                let_in[route].add(who)
                shown_private |= {who} if PRIVATE_WORD in readable(reply) else set()
        if pattern.endswith(("logout", "sign-out")):
            await cast.sign_in()

    assert let_in == ROUTES
    assert shown_private == {"office", *KEY, *PEOPLE}


@pytest.mark.parametrize(
    ("policy", "allowed"), [("strict", STRICT), ("default", DEFAULT), ("unrestricted", DEFAULT)]
)
async def test_each_tool_runs_only_for_a_key_and_as_the_policy_allows(cast_on, policy, allowed):
    cast = await cast_on(mcp={"policy": policy, "enable_mutation": True})
    arguments = {"unit_id": await cast.site.approved(), "reason": "stale", "domains": ["testing"]}
    ran = set()
    for tool in TOOLS:
        call = {"name": tool, "arguments": arguments | lesson()["insight"]}
        for who in ANYONE:
            request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            reply = await cast.call(who, "POST", "/mcp", json=request)
            if reply is not None and f"{tool} was refused" not in reply:
                assert '"isError":false' in reply, reply
                ran.add((who, tool))
    assert ran == {("key", tool) for tool in allowed}
