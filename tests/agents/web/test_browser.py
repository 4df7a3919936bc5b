"""The page, in a real browser."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from zwijn_agents import Record, append_records, evaluate, read_records
from zwijn_agents._cli.main import main
from zwijn_env import GameConfig

pytestmark = pytest.mark.slow

DRAW = "[data-key=draw]:enabled"
ODD_NAME = "</script><img src=x onerror=alert(1)>"


def start(page):
    page.get_by_role("button", name="Start the match").click()
    page.locator(DRAW).wait_for()
    return page


def only_match(server):
    (table,) = server.tables._open.values()
    return table._match


def fits_the_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def take_a_turn(page):
    if not page.locator(".hand .fits").count():
        page.locator(DRAW).click()
        return
    while not page.locator(".turn .go").count():
        page.locator(".hand .fits").last.click()
    page.locator(".turn .go").first.click()


def test_a_whole_match_is_played_by_clicking_and_then_reviewed_and_saved(serve, tab):
    page, results = start(tab(serve(rounds=2, max_turns=8).address)), []
    while "The match is over" not in results:
        page.locator(f"{DRAW}, .result").wait_for()
        stage = page.locator(".table, .result").element_handle()
        if page.locator(".result").count():
            results.append(page.locator(".result h2").first.inner_text().partition(":")[0])
            page.locator(".next .go").click()
        else:
            told = page.locator(".log li").count()
            take_a_turn(page)
            page.locator(".log li").nth(told).wait_for()
        stage.wait_for_element_state("hidden")
    assert results == ["Round 1 is over", "The match is over"]

    expect(page.locator(".summary")).to_contain_text("total loss")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the record").click()
    (record,) = read_records(download.value.path())
    assert (record.over, record.players) == (True, ("you", "greedy"))
    expect(page.locator(".moves li")).to_have_count(len(record.actions))
    page.locator(".moves li").first.click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".verdict")).to_contain_text(f"Move 2 of {len(record.actions)}")


def test_an_illegal_choice_is_explained_and_a_hint_can_be_played_by_keyboard(serve, tab):
    server = serve()
    page = start(tab(server.address))
    made = len(only_match(server).actions)
    page.get_by_role("button", name="pig 2").click()
    page.get_by_role("button", name="pig 7").click()  # the top is 10
    expect(page.locator(".refused")).to_contain_text("No. ")
    page.keyboard.press("Escape")
    assert len(only_match(server).actions) == made

    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Space")
    expect(page.locator('.hand [aria-pressed="true"]')).to_have_accessible_name("pig 4")
    expect(page.locator(".hand .fits")).to_have_accessible_name("pig 6, can go on")

    best = only_match(server).hint().moves[0]
    page.get_by_role("button", name="Hint").press("Enter")
    page.locator(".hints button").first.press("Enter")
    with page.expect_response("**/move"):
        page.locator(f"[data-key=move-{best.move.action}]").press("Enter")
    assert only_match(server).actions[made] == best.move.action


def test_a_double_click_a_reload_a_second_tab_and_a_server_that_has_gone(serve, tab):
    server = serve()
    page = start(tab(server.address))
    draws = page.locator(".log li", has_text="you drew")
    twin = tab(page.url)
    twin.locator(DRAW).wait_for()
    page.locator(DRAW).dblclick(delay=150)
    page.locator(DRAW).wait_for()
    page.reload()
    expect(draws).to_have_count(1)

    twin.locator(DRAW).click()  # it is behind, so it catches up and makes no move
    expect(twin.locator(".log li", has_text="you drew")).to_have_count(1)
    assert start(tab(server.address)).url != page.url

    page.route("**/api/**", lambda route: route.abort())
    page.locator(DRAW).click()
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute("**/api/**")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_be_empty()
    expect(draws).to_have_count(1)


def test_the_rules_follow_the_form_and_a_tab_that_is_behind_gets_no_hint(serve, tab):
    page = tab(serve().address)
    page.get_by_text("House rules", exact=True).click()
    page.get_by_label("Cards dealt").fill("4")
    page.get_by_role("button", name="Rules").click()
    expect(page.get_by_role("dialog")).to_contain_text("dealt 4 cards")
    page.keyboard.press("Escape")

    twin = tab(start(page).url)
    twin.locator(DRAW).wait_for()
    page.locator(DRAW).click()
    expect(page.locator(".log li", has_text="you drew")).to_have_count(1)
    twin.get_by_role("button", name="Hint").click()
    expect(twin.locator(".log li", has_text="you drew")).to_have_count(1)
    expect(twin.locator(".hints")).to_have_count(0)
    expect(twin.locator(".notice")).to_be_visible()

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Leave the match").click()
    page.get_by_role("button", name="Start the match").wait_for()
    expect(page.locator(".open")).to_be_hidden()


def test_agents_are_watched(serve, tab):
    page = tab(serve(rounds=1, max_turns=8).address)
    page.get_by_label("agent to watch").select_option(label="random")
    page.get_by_role("button", name="Start the match").click()
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"Move [2-8] of"))


@pytest.fixture
def records(tmp_path):
    config = GameConfig(num_players=2, rounds=1, max_turns=12)
    evaluate(["random", "greedy"], config, matches=2, record=tmp_path / "made.jsonl")
    first, second = read_records(tmp_path / "made.jsonl")
    append_records(tmp_path / "named.jsonl", [first, replace(second, players=(ODD_NAME, "bob"))])
    return tmp_path / "named.jsonl"


def test_a_file_is_opened_and_stepped_through_from_one_seat(serve, tab, records):
    page = tab(f"{serve().address}#records")
    page.locator("[type=file]").set_input_files(records)
    page.get_by_role("link", name="Match 2").click()
    expect(page.locator(".summary")).to_contain_text(ODD_NAME)
    page.get_by_label("Review of").select_option(label="bob")
    page.locator(".moves li").nth(1).click()
    page.get_by_label("Review of").press("ArrowLeft")  # steps, and leaves the list alone
    expect(page.locator(".verdict")).to_contain_text("Move 1 of")
    expect(page.locator(".table > .seat h2")).to_contain_text("bob")
    expect(page.locator(".seat .card:not(.back)")).to_have_count(14)
    page.get_by_label("Show all hands").uncheck()
    expect(page.locator(".seat .card:not(.back)")).to_have_count(7)
    assert page.locator("img").count() == 0


def test_a_files_matches_are_filtered_and_a_file_is_read_anew_or_refused(serve, tab, tmp_path):
    config, file = GameConfig(num_players=2, rounds=1), tmp_path / "many.jsonl"
    evaluate(["random", "greedy"], config, matches=20, record=file)
    lost = [r for r in read_records(file) if r.scores[r.players.index("greedy")] > min(r.scores)]
    page = tab(f"{serve().address}#records")
    page.locator("[type=file]").set_input_files(file)
    page.get_by_label("Player").select_option("greedy")
    page.get_by_label("Outcome").select_option("lost")
    page.reload()
    expect(page.locator(".matches td:nth-child(2)")).to_have_text(["random"] * len(lost))
    assert 0 < len(lost) < 10

    evaluate(["random", "greedy"], config, matches=2, seed=1, record=file)
    page.locator("[type=file]").set_input_files(file)
    expect(page.locator(".matches")).to_contain_text("22 of 22 matches")
    file.write_text("")
    page.locator("[type=file]").set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text("it is empty")
    expect(page.locator(".matches")).to_have_count(0)


def test_the_form_suggests_a_runs_own_game(serve, tab, checkpoint):
    page = tab(serve([str(checkpoint), "greedy"], num_players=4, hand_size=5).address)
    expect(page.get_by_role("status")).to_contain_text("never trained with 4 players")
    page.get_by_role("button", name="Use its own game").click()
    expect(page.get_by_role("status")).to_be_empty()
    expect(page.get_by_label("Players")).to_have_value("2")
    expect(page.get_by_label("Cards dealt")).to_have_value("7")


def test_a_reviews_file_opens_offline_and_its_names_stay_text(tab, records, tmp_path, capsys):
    file = tmp_path / "review.html"
    assert main(["review", str(records), "--match=2", f"--html={file}", "--json"]) == 0
    moves = json.loads(capsys.readouterr().out)["moves"]
    page, asked = tab("about:blank", width=360), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(file.as_uri())
    mistake = max((move for move in moves if move["is_mistake"]), key=lambda move: move["loss"])
    page.get_by_label("Review of").select_option(str(mistake["seat"]))
    expect(page.locator(".seat h2", has_text=ODD_NAME)).to_have_count(1)
    expect(page.get_by_role("button", name="Play on")).to_have_count(0)
    page.reload()
    expect(page.locator(".verdict")).to_contain_text(f"Better: {mistake['best_words']}")
    expect(page.locator(".graph b").first).to_have_text(f"{mistake['win_chances'][0]:.0%}")
    assert [url.partition("#")[0] for url in asked if not url.startswith("data:")] == [
        file.as_uri()
    ] * 2
    assert page.locator("img").count() == 0
    assert fits_the_width(page)


def test_a_match_without_moves_has_a_page(tab, tmp_path):
    append_records(
        tmp_path / "left.jsonl", [Record(GameConfig(2), ("a", "b"), 0, (), (0, 0), False)]
    )
    assert main(["review", str(tmp_path / "left.jsonl"), f"--html={tmp_path / 'left.html'}"]) == 0
    expect(tab((tmp_path / "left.html").as_uri()).locator(".verdict")).to_contain_text("was left")
