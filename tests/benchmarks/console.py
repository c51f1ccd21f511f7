"""How long each console page takes to be served, and the next unit to appear after a decision.

It needs Linux, and chromium on the PATH.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import PASSWORD, Home, databases, row, wait_for
from playwright.sync_api import sync_playwright
from workload import Workload

TIMES = 31
PAGE_TARGET_MS = 50
DECISION_TARGET_MS = 100

# From the start of a request to the last byte of its reply, as the browser measures it.
FETCH = """async (url) => {
    const began = performance.now();
    const reply = await fetch(url);
    await reply.text();
    if (!reply.ok || reply.redirected) throw new Error(`${url} answered ${reply.status}`);
    return performance.now() - began;
}"""
# From the key going down to the end of the first frame that shows another unit.
WATCH = """() => {
    const shown = () => document.querySelector("[data-unit]").dataset.unit;
    const before = shown();
    window.took = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
        const look = () => shown() === before
            ? requestAnimationFrame(look)
            : setTimeout(() => resolve(performance.now() - timeStamp));
        requestAnimationFrame(look);
    }, { once: true }));
}"""


def report(work, took, target_ms):
    median, p95 = statistics.median(took), statistics.quantiles(took, n=20, method="inclusive")[-1]
    row(work, f"{median:.1f} ms, p95 {p95:.1f} ms", f"target: {target_ms} ms", f"{median / target_ms:.0%}")


def pages(page, home, workload):
    tag = "tag-0"  # The commonest, which even a small store has.
    found = [unit["id"] for unit in home.call(f"/knowledge?domains={tag}&limit=50", token=home.key)["data"]]
    for work, path_for in {
        "Dashboard": lambda _: "/",
        "Review, one unit": lambda number: f"/review?offset={number}",
        "Review, a list of 50": lambda number: f"/review/list?offset={number}",
        "Knowledge": lambda number: f"/knowledge?offset={25 * number}",
        "Knowledge, filtered": lambda _: f"/knowledge?domain={workload.tags(1)[0]}&confidence_min=0.3",
        "Knowledge, searched": lambda _: f"/knowledge?text={workload.text(2)}",
        "A unit": lambda number: f"/knowledge/{found[number % len(found)]}",
        "Edit": lambda number: f"/knowledge/{found[number % len(found)]}/edit",
        "Before publishing": lambda number: f"/publish?unit={found[number % len(found)]}",
        "Peers": lambda _: "/peers",
        "Connect an agent": lambda _: "/connect",
        "People": lambda _: "/people",
        "History": lambda _: "/history",
        "Agents' calls": lambda _: "/history/agents",
    }.items():
        report(work, [page.evaluate(FETCH, home.url + path_for(n)) for n in range(TIMES)], PAGE_TARGET_MS)


def decisions(page, home):
    page.goto(f"{home.url}/review")
    took = []
    for _ in range(TIMES):
        page.locator("[data-ready]").wait_for()
        page.evaluate(WATCH)
        page.keyboard.press("a")
        took.append(page.evaluate("() => window.took"))
    report("From a key to the next unit on screen", took, DECISION_TARGET_MS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000, help="How many are approved.")
    parser.add_argument("--pending", type=int, default=2_000, help="How many more wait for review.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true", help="use a PostgreSQL that it starts itself")
    options = parser.parse_args()

    workload = Workload(options.seed)
    with tempfile.TemporaryDirectory() as name, databases(options.postgres) as new_database:
        folder = Path(name)
        home = Home(folder / "node", new_database())
        home.run("import", workload.write_units(folder / "approved.jsonl", options.units), "--approve")
        home.run("import", workload.write_units(folder / "pending.jsonl", options.pending))
        with home.serving(), sync_playwright() as playwright:
            assert home.call("/knowledge/stats", token=home.key)["total_count"] == options.units
            wait_for(home.is_idle)
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(home.url)
            page.get_by_label("User name").fill("admin")
            page.get_by_label("Password").fill(PASSWORD)
            page.keyboard.press("Enter")
            page.get_by_role("heading", name="Dashboard").wait_for()
            decisions(page, home)
            pages(page, home, workload)


if __name__ == "__main__":
    main()
