"""What must hold on a phone and on a small laptop, at the smallest and the largest table.

Set ZWIJN_SCREENSHOTS to a folder, to get a picture of each screen that is checked.
"""

import functools
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from zwijn_agents import append_records, review
from zwijn_agents._play.match import Match
from zwijn_env import GameConfig

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("players", [2, 6]),
    pytest.mark.parametrize("size", [(360, 640), (1366, 650)], ids=["phone", "laptop"]),
]

AXE = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"
DRAW = "[data-key=draw]:enabled"
# Those of the elements that are off the screen, or have a corner that something else covers.
HIDDEN = """elements => elements.filter(element => {
    const box = element.getBoundingClientRect();
    return [[0.25, 0.15], [0.75, 0.85]].some(([x, y]) => !element.contains(
        document.elementFromPoint(box.left + x * box.width, box.top + y * box.height)));
}).map(element => element.outerHTML)"""


def in_view(page, selector):
    found = page.locator(selector)
    return found.count() and found.evaluate_all(HIDDEN) == []


@pytest.fixture
def check(size, players):
    """Checks that a screen fits the width, and meets WCAG 2.2 AA."""
    if not AXE.exists() and "ZWIJN_BROWSER" not in os.environ:
        pytest.skip("this needs axe-core: run `npm ci`")

    def check_screen(page, name):
        if folder := os.environ.get("ZWIJN_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{size[0]}-{players}-{name}.png", animations="disabled")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.evaluate(AXE.read_text("utf-8"))
        tags = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]
        found = page.evaluate("tags => axe.run({runOnly: tags})", tags)["violations"]
        assert [
            (v["id"], v["nodes"][0]["html"], v["nodes"][0]["failureSummary"]) for v in found
        ] == []

    return check_screen


@functools.cache
def lost_match(players):
    """The review of a match in which the person, in the second seat, played at random."""
    config = GameConfig(players, rounds=2, max_turns=5 * players, hand_size=6)
    match = Match(["greedy", "random", *["greedy"] * (players - 2)], config, 5, False)
    while match.view.to_move is not None:
        match.play(match.ask_agent())
    match.players = (
        "runs/ann/long-experiment-1",
        "you",
        "runs/ann/long-experiment-2",
        *["champion"] * 3,
    )[:players]
    return review(match.record())


def start(page):
    page.get_by_role("button", name="Start the match").click()
    page.locator(DRAW).wait_for()
    return page


def lay_out(server, page, position):
    (table,) = server.tables._open.values()
    table._match._arrive(table._match._batch.reset(positions=[position]))
    table.state = table._describe()
    page.reload()
    page.locator(DRAW).wait_for()


def test_the_review_answers_what_i_did_wrong_and_lets_me_try_again(
    serve, tab, check, size, players, tmp_path
):
    result, server = lost_match(players), serve()
    append_records(tmp_path / "mine.jsonl", [result.record])
    page = tab(f"{server.address}#records", *size)
    page.locator("[type=file]").set_input_files(tmp_path / "mine.jsonl")
    page.get_by_role("link", name="Match 1").wait_for()
    check(page, "records")
    page.get_by_role("link", name="Match 1").click()

    own = sorted((m for m in result.moves if m.seat == 1 and m.is_mistake), key=lambda m: -m.loss)
    for rank, move in enumerate(own[:2], start=1):
        expect(page.locator(".verdict")).to_contain_text(f"Move {move.number} of")
        expect(page.locator(".verdict")).to_contain_text(f"mistake {rank} of {len(own)}")
        expect(page.locator(".verdict .better")).to_contain_text(move.best_words.split(" to ")[0])
        marked = page.locator(".table > .seat .card.better")
        expect(marked).to_have_count(page.locator(".verdict .better .card").count())
        assert in_view(page, ".sides > *, .guide button, .seat .card, .seat h2, .pile.top")
        assert page.locator(".seat h2").evaluate_all("all => all.every(h => h.offsetHeight < 40)")
        if rank == 1:
            check(page, "review")
            page.get_by_role("button", name="Next mistake").click()
    expect(page.locator(".summary")).to_contain_text("One or two rounds say little")
    expect(page.locator(".summary tr").nth(1)).to_contain_text(
        f"{result.first_deal_luck[1] * 100:+.1f}"
    )
    page.locator(".summary").scroll_into_view_if_needed()
    check(page, "summary")

    # Nothing is dropped: a reload stays at that move, and the rules are the match's.
    page.reload()
    expect(page.locator(".verdict")).to_contain_text(f"mistake {rank} of")
    page.get_by_role("button", name="Rules").click()
    expect(page.get_by_role("dialog")).to_contain_text("dealt 6 cards")
    check(page, "rules")
    page.get_by_role("button", name="Close").click()

    page.get_by_label("Play on against").select_option(label="champion")
    page.get_by_role("button", name="Play on from here").click()
    page.get_by_role("button", name="Hint").click()
    expect(page.locator(".hints td").first).to_contain_text(move.best_words.split(" to ")[0])
    (table,) = server.tables._open.values()
    assert table._match.position() == result.position(move.number)
    assert set(table._match.players) == {"you", "champion"}
    expect(page.locator(".log")).to_have_text(f"You take over at move {move.number}.")

    # Its review blames the person for no earlier move.
    while not table.is_over:
        if table.state["phase"] == "person":
            table.move(table.state["version"], table.state["moves"][0]["action"], 0)
        else:
            table.advance(table.state["version"])
    page.reload()
    page.get_by_role("button", name="Review the match").click()
    expect(page.locator(".summary")).to_contain_text(f"the {move.number - 1} moves from before")
    blamed = [text.split()[1] for text in page.locator(".mistakes li").all_inner_texts()]
    assert min(int(number.strip(":")) for number in blamed) >= move.number


def test_a_player_knows_why_a_round_ended_and_how_the_match_went(serve, tab, check, size, players):
    server = serve(num_players=players, rounds=2, max_turns=2 * players)
    page = start(tab(server.address, *size))
    others = [
        [seat, 10, 10 - seat, "farmer" if seat > 1 else "lucky"] for seat in range(1, players)
    ]
    lay_out(server, page, {"hands": [[8, "dung"], *others], "top": 8})
    page.get_by_role("button", name="pig 8").click()
    page.locator(".turn .go").first.press("Enter")
    expect(page.locator(".result")).to_contain_text("You went out, with only dung left")
    page.keyboard.press("Enter")  # a second one skips nothing
    expect(page.locator(".result .card")).to_have_count(1 + 4 * (players - 1))
    expect(page.locator(".result tr").nth(1)).to_have_text("you1515")
    assert in_view(page, ".result tr, .next button")
    check(page, "round")

    page.get_by_role("button", name="Go on").click()
    for _ in range(2):
        page.locator(DRAW).click()
        page.wait_for_load_state("networkidle")
    expect(page.locator(".result")).to_contain_text("The match is over")
    expect(page.locator(".result")).to_contain_text(f"its limit of {2 * players} turns")
    expect(page.locator(".result tr").first).to_have_text("round12score")
    assert in_view(page, ".result > :first-child tr, .next button")
    expect(page.locator(".log li").last).to_contain_text("The match is over")
    check(page, "end")


def test_the_hand_is_always_in_view_and_the_controls_stay_where_they_are(
    serve, tab, check, size, players
):
    server = serve(num_players=players, grunt="manual")
    page = start(tab(server.address, *size))
    places = "all => all.map(each => JSON.stringify(each.getBoundingClientRect()))"
    controls = page.locator(".turn .controls button")
    before = controls.evaluate_all(places)

    def holds(name):
        assert in_view(page, ".hand button, .turn .controls button, .seat h2, .pile.top")
        assert controls.evaluate_all(places) == before
        check(page, name)

    holds("play")
    page.get_by_role("button", name="Hint").click()
    page.locator(".hints").wait_for()
    holds("hint")
    page.get_by_role("button", name="Close hint").click()
    expect(page.locator(".hints")).to_have_count(0)

    hand = [*range(1, 11)] * 2 + ["farmer", "boar", "lucky"] * 3 + ["dung"]
    lay_out(server, page, {"hands": [hand, *([n] for n in range(1, players))], "top": 8})
    page.get_by_role("button", name="boar").first.click()
    page.get_by_role("button", name="lucky pig").first.click()
    expect(page.locator(".turn .go")).to_have_count(10)
    page.get_by_role("button", name="Grunt").click()
    expect(page.get_by_role("button", name="Grunt")).to_have_text("Grunt: once")
    holds("thirty-cards")
    page.get_by_role("button", name="pig 7").first.click()
    expect(page.locator(".refused")).to_contain_text("with just one pig")
    expect(page.locator(".refused")).to_contain_text("This would do: boar with 7")
    holds("refused")


def test_nothing_is_dropped_without_a_word(serve, tab, check, size, players):
    page = tab(serve().address, *size)
    page.get_by_label("Players").select_option(str(players))
    check(page, "form")
    page.get_by_text("House rules", exact=True).click()
    page.get_by_label("Cards dealt").fill("99")
    page.get_by_role("button", name="Start the match").click()
    mistake = page.locator('[data-field="hand_size"] + .refused')
    expect(mistake).to_contain_text("“Cards dealt to each player” must be")
    assert in_view(page, ".refused")
    check(page, "form-mistake")
    page.get_by_label("Cards dealt").fill("5")
    page.keyboard.press("Tab")
    expect(mistake).to_have_count(0)
    page.locator("[data-field=dung] input").fill("-1")
    page.keyboard.press("Tab")
    expect(page.locator('[data-field="dung"] + .refused')).to_contain_text("This count must be")
    page.locator("[data-field=dung] input").fill("3")
    page.keyboard.press("Tab")
    expect(page.locator(".refused")).to_have_count(0)

    twin = tab(start(page).url, *size)
    assert in_view(page, ".seat h2, .pile.top")  # however far down the form was
    twin.locator(DRAW).wait_for()
    page.locator(DRAW).click()
    expect(page.locator(".log li", has_text="you drew")).to_have_count(1)
    page.locator(DRAW).wait_for()
    twin.locator(DRAW).click()
    expect(twin.locator(".notice")).to_be_visible()
    expect(twin.locator(".log li", has_text="you drew")).to_have_count(1)
    assert in_view(twin, ".seat h2")
    check(twin, "behind")

    page.locator(".hand button").first.click()
    page.get_by_role("button", name="Rules").click()
    page.keyboard.press("Escape")  # closes the rules, and does no more
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator('.hand [aria-pressed="true"]')).to_have_count(1)

    address = page.url
    page.get_by_role("link", name="New match").click()
    page.reload()
    expect(page.get_by_label("Cards dealt")).to_have_value("5")
    expect(page.get_by_label("Players")).to_have_value(str(players))
    page.locator(".open a").wait_for()
    check(page, "open-matches")
    page.locator(".open a").click()
    assert page.url == address
