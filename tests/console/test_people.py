"""The first admin, accounts, keys and the history."""

import asyncio
import re

import pytest
from yarl import URL

from cqnode.node.accounts import first_start, tickets, users
from cqnode.node.accounts.caller import OPERATOR, Role
from cqnode.node.knowledge.history import EVENTS_PER_PAGE
from cqnode.schema.errors import Conflict
from cqnode.schema.times import now_ms
from support.commands import cqnode
from support.console import PASSWORD, enrol
from support.engines import OnPostgres
from support.lessons import lesson


async def first_start_code(site):
    """The fixture's admin has to go first, which no operation allows."""
    [admin] = await users.admins(site.node.store.read)
    await site.node.store.write(lambda tables: tables.users.delete(admin.id))
    return URL(await first_start.first_start_link(site.node, site.url)).query["code"]


@pytest.mark.both_engines
async def test_the_first_start_link_makes_one_admin_however_many_use_it(site, visit):
    code = await first_start_code(site)
    stranger = await visit(site)
    assert "no admin yet" in (await stranger.get("/")).text
    assert (await stranger.get("/setup?code=wrong")).status == 403
    for name, password, again in [
        ("first", "short", "short"),
        ("first", PASSWORD, "other"),
        ("a b", PASSWORD, PASSWORD),
    ]:
        assert (
            await stranger.post("/setup", code=code, username=name, password=password, again=again)
        ).status == 422

    rivals = [await visit(site) for _ in range(3)]
    answers = await asyncio.gather(
        *(
            rival.post("/setup", code=code, username=f"rival{number}", password=PASSWORD, again=PASSWORD)
            for number, rival in enumerate(rivals)
        )
    )
    assert sorted(shown.status for shown in answers) == [200, 403, 403]
    assert len(await users.admins(site.node.store.read)) == 1
    assert await first_start.first_start_link(site.node, site.url) is None


async def test_the_first_start_link_lapses_with_time_or_once_there_is_an_admin(site, visit, monkeypatch):
    code, stranger = await first_start_code(site), await visit(site)
    assert (await stranger.get(f"/setup?code={code}")).status == 200
    with monkeypatch.context() as later:
        later.setattr(tickets, "now_ms", lambda: now_ms() + first_start.LINK_LIFETIME_MS)
        assert "expired" in (await stranger.get(f"/setup?code={code}")).text
    await enrol(site, "made-by-command")
    assert "already has an admin" in (await stranger.get(f"/setup?code={code}")).text


async def test_the_last_admin_who_can_sign_in_stays(site, admin):
    for path, more in [("/people/role", {"role": "member"}), ("/people/remove", {})]:
        shown = await admin.post(path, username="the-admin", **more)
        assert (shown.status, "last admin" in shown.text) == (409, True)

    await enrol(site, "second")
    both = [users.set_role(site.node, OPERATOR, name, Role.MEMBER) for name in ("the-admin", "second")]
    outcomes = await asyncio.gather(*both, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [type(None), Conflict]
    assert (await admin.get("/people")).status == 403


async def test_an_admin_manages_a_person_from_first_password_to_removal(site, admin, visit):
    await admin.post("/people", username=" newcomer ", role="member", password=PASSWORD)
    newcomer = await (await visit(site)).sign_in("newcomer")
    assert (await newcomer.get("/")).url.path == "/connect"

    await admin.post("/people/role", username="newcomer", role="reviewer")
    assert (await newcomer.get("/review")).status == 200

    await admin.post("/people/password", username="newcomer", password="another one", again="another one")
    assert (await newcomer.get("/review")).url.path == "/sign-in"
    await newcomer.sign_in("newcomer", "another one")

    await admin.post("/people/remove", username="newcomer")
    assert "nothing was changed" in (await newcomer.post("/connect", name="laptop", ttl="1d")).text
    told = (await admin.get("/history")).text
    for action in (
        "added the member",
        "gave the reviewer role to",
        "changed the password of",
        "removed the user",
    ):
        assert f"the-admin {action} newcomer" in told


async def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(site, admin, visit):
    elsewhere = await (await visit(site)).sign_in("the-admin")
    new = {"password": "a newer password", "again": "a newer password"}
    assert "not your current password" in (await admin.post("/account/password", current="wrong", **new)).text
    assert (await admin.post("/account/password", current=PASSWORD, **new)).url.path == "/account"
    assert (await elsewhere.get("/")).url.path == "/sign-in"

    await elsewhere.sign_in("the-admin", new["password"])
    await elsewhere.post("/account/sign-out")
    assert (await admin.get("/")).url.path == "/sign-in"


async def test_signing_out_ends_the_session_and_not_just_the_cookie(site, admin):
    [token] = [one.value for one in admin.session.cookie_jar if "session" in one.key]
    await admin.post("/sign-out")
    assert (await site.anonymous.using(token).get("/users/me")).status == 401


async def test_a_key_is_shown_once_and_revoked_by_its_owner_or_an_admin(site, admin, visit):
    member, reviewer = await visit(site, Role.MEMBER), await visit(site, Role.REVIEWER)
    for revoker, path in [(member, "/connect"), (admin, "/people/keys")]:
        shown = await member.post("/connect", name="laptop", ttl="30d")
        token, key_id = re.search(r"(cqa\.v1\.(\w+)\.\w+)", shown.html).groups()
        assert f"cqnode connect {site.url}" in shown.text
        assert token not in (await member.get("/connect")).html

        assert (await reviewer.post(f"/connect/{key_id}/revoke")).status == 404
        assert (await site.anonymous.using(token).get("/knowledge", domains="any")).status == 200
        await revoker.post(f"{path}/{key_id}/revoke")
        assert (await site.anonymous.using(token).get("/knowledge", domains="any")).status == 401


async def test_the_command_beside_a_key_connects_a_laptop(site, admin, tmp_path):
    unit_id = await site.approved()
    shown = await admin.post("/connect", name="laptop", ttl="1d")
    token, arguments = re.search(
        r"CQ_API_KEY=(\S+) \\ cqnode (connect .*?) cqnode install", shown.text
    ).groups()
    await cqnode(tmp_path / "laptop", *arguments.split(), env={"CQ_API_KEY": token})
    assert unit_id in (await cqnode(tmp_path / "laptop", "query", "--domain", "testing")).out


async def test_the_history_pages_back_and_forgets_a_retracted_units_text(site, admin):
    await site.approved(lesson("The oldest lesson"))
    await asyncio.gather(*(site.approved() for _ in range(EVENTS_PER_PAGE)))
    gone = await site.published(lesson("A regretted lesson"))
    assert "admin approved and published A regretted lesson" in (await admin.get("/history")).text

    await site.admin.decide(gone, "retract")
    newest = await admin.get("/history")
    assert f"admin retracted {gone}" in newest.text
    assert "regretted" not in newest.text
    assert "The oldest lesson" not in newest.text
    assert "The oldest lesson" in (await admin.get(*newest.links("before="))).text


async def test_servers_on_one_database_share_links_and_sessions(start_site, postgres, visit):
    shared = OnPostgres(postgres)
    one = await start_site("acme", on=shared)
    two = await start_site("second", on=shared, like=one)
    code, visitor = await first_start_code(one), await visit(two)
    shown = await visitor.post("/setup", code=code, username="first", password=PASSWORD, again=PASSWORD)

    visitor.url = one.url
    made = await visitor.post("/connect", form_token=shown.field("form_token"), name="laptop", ttl="1d")
    assert "cqa.v1." in made.text


async def test_a_name_may_have_the_capital_and_space_that_a_phone_adds(site, visit):
    await enrol(site, "ada")
    visitor = await (await visit(site)).sign_in("Ada ")
    assert "You are ada" in (await visitor.get("/account")).text
