import csv

import pandas as pd
import pytest

import sidelong
from sidelong.results.documents import framed


@pytest.fixture
def page(visit, messy):
    return visit(messy.out / "report.html")


def column(page, number):
    return page.locator(f"#table tbody tr:visible td:nth-child({number})").all_text_contents()


def flagged(messy):
    return {row["image"] for row in messy.result.images.to_pylist() if row["a1_flag"]}


def test_names_labels_and_metadata_stay_text(page, messy):
    assert page.evaluate("window.ran") is None
    assert page.locator("img[src=x], main b, main i, main u").count() == 0
    assert page.locator("script").count() == 2
    assert messy.labels[1] in page.locator("#c1").text_content()
    assert "<i>scanner</i> is <b>B</b>" in page.locator("#a1").text_content()
    assert set(column(page, 2)) == set(messy.result.images["image"].to_pylist())
    assert "<u>broken.png" in page.get_by_role("region", name="Skipped images").text_content()


def test_every_picture_draws_and_every_link_leads_somewhere(page):
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    targets = page.evaluate(
        "[...document.querySelectorAll('[href^=\"#\"]')].map(a => a.getAttribute('href'))"
    )
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => '#' + element.id)")
    assert len(targets) > 100 and set(targets) <= set(ids) and len(ids) == len(set(ids))


def test_the_table_sorts_by_keyboard(page):
    header = page.get_by_role("button", name="a1 ")
    header.press("Enter")
    scores = list(map(float, column(page, 5)))
    assert scores == sorted(scores, reverse=True) and scores[0] > scores[-1]
    header.press("Space")
    assert list(map(float, column(page, 5))) == sorted(scores)


def test_the_table_filters_by_cue_class_and_name(page, messy):
    page.locator("[name=cue]").first.select_option("+a1")
    assert set(column(page, 2)) == flagged(messy)
    page.locator("[name=cue]").first.select_option("-a1")
    page.locator("[name=side]").select_option("1")
    assert set(column(page, 3)) == {messy.labels[1]} and not set(column(page, 2)) & flagged(messy)
    page.locator("[name=cue]").first.select_option("")
    page.locator("[name=text]").fill("COPY")
    page.keyboard.press("Enter")
    assert column(page, 2) == ["copy.jpg"]
    assert page.locator("output").text_content() == "1 of 81 shown"


def test_without_javascript_the_table_is_whole(visit, messy):
    page = visit(messy.out / "report.html", java_script_enabled=False)
    assert len(column(page, 2)) == 81 and not page.locator("#filters").is_visible()


def test_a_picture_opens_in_a_modal_dialog_at_its_full_size(page):
    dialog, small = page.locator("#large"), page.locator("#table .view").last
    small.press("Enter")
    assert dialog.locator("svg").bounding_box()["width"] > 8 * small.bounding_box()["width"]
    assert dialog.locator("image").get_attribute("href").startswith("pictures/")
    assert ".png" in dialog.text_content() or "copy.jpg" in dialog.text_content()
    for _ in range(2):
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.closest('dialog') !== null")
    page.keyboard.press("Escape")
    for view in (page.locator("#a1 .tile").first, page.locator("#a1 .view:not(.tile)").first):
        view.dblclick()
        assert dialog.is_visible()
        page.mouse.click(3, 300)
        assert not dialog.is_visible()


def test_a_filtered_list_is_saved_printed_and_kept_after_back(page, messy):
    page.locator("[name=cue]").first.select_option("+a1")
    page.locator("[name=side]").select_option("1")
    wanted = set(column(page, 2))
    with page.expect_download() as download:
        page.get_by_role("button", name="Save this list").click()
    with download.value.path().open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert 20 < len(wanted) < 40 and {row["image"] for row in rows} == {f"'{name}" for name in wanted}
    page.goto((messy.out / "publish" / "roc.svg").as_uri())
    page.go_back()
    page.wait_for_timeout(200)
    assert (set(column(page, 2)) == wanted) == (page.locator("[name=side]").input_value() == "1")
    page.locator("[name=cue]").first.select_option("+a1")
    page.locator("[name=side]").select_option("1")
    page.emulate_media(media="print")
    assert set(column(page, 2)) == wanted and page.locator("#filter-words").inner_text()


def test_a_search_finds_a_skipped_image_and_says_why(page, messy):
    page.locator("[name=text]").fill("broken")
    assert messy.result.skipped[0].reason in page.locator("#table").inner_text()


def test_the_first_screen_is_enough_needs_no_script_and_prints_on_one_page(visit, messy):
    page = visit(messy.out / "report.html", folded=True, java_script_enabled=False)
    shown, result = page.locator("main").inner_text(), messy.result
    assert all(words in shown for words in (result.first_step, result.causes[0].description))
    assert page.locator("#c1 rect.cue").first.is_visible() and page.locator("#map img").is_visible()
    assert page.evaluate("document.documentElement.scrollHeight") < 3000
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_an_enlarged_picture_has_the_frames_of_the_cue_that_it_was_chosen_for(page):
    page.locator("#a1 .tile").first.click()
    assert page.locator("#large rect.cue").count()
    page.keyboard.press("Escape")
    page.locator("#a1 .tile").first.evaluate("(button) => (button.dataset.cue = 'a2')")
    page.locator("#a1 .tile").first.click()
    assert not page.locator("#large rect.cue").count()


def test_the_flagged_list_downloads_with_no_live_formula(visit, messy):
    page = visit(messy.out / "report.html", java_script_enabled=False)
    with page.expect_download() as download:
        page.locator("#a1 [download]").press("Enter")
    with download.value.path().open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["image"].removeprefix("'") for row in rows} == flagged(messy)
    assert not any(cell.startswith(("=", "@", "+")) for row in rows for cell in row.values())
    assert {row["a1_flag"] for row in rows} == {"1"}


@pytest.mark.parametrize(("media", "width"), [("screen", 380), ("print", 700)])
def test_nothing_runs_off_a_phone_or_a_sheet_of_paper(visit, messy, cut_off, media, width):
    page = visit(messy.out / "report.html", viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    assert not cut_off(page)
    assert page.locator("#a1 .tile").first.is_visible()
    assert page.locator("#table").is_visible() == (media == "screen")


def test_in_a_notebook_a_section_link_stays_in_the_frame(visit, messy, tmp_path):
    report = (messy.out / "report.html").read_text(encoding="utf-8")
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{framed(report)}", encoding="utf-8")
    frame = visit(tmp_path / "notebook.html").frames[1]
    frame.locator("#c1 a").click()
    assert frame.url == "about:srcdoc#a1" and frame.locator("#a1").is_visible()


def test_the_other_reports_fit_a_phone_enlarge_and_keep_text_as_text(
    visit, messy, cut_off, tiny_backbone, tmp_path
):
    table = pd.read_csv(messy.manifest).assign(**{"cue": lambda rows: rows["<i>scanner</i>"]})
    root, scores = (
        {"root": messy.manifest.parent},
        table[["image"]].assign(score=(table.cue == "<b>B</b>") * 0.8),
    )
    sidelong.inspect(table, tmp_path / "inspect", **root)
    sidelong.challenge(
        messy.out,
        table[:24],
        tmp_path / "challenge",
        model=lambda images: [each.mean() / 255 for each in images],
        **root,
    )
    sidelong.clean(messy.out, table[:8], tmp_path / "clean", **root)
    sidelong.compare(table[:44], table[40:], tmp_path / "compare", backbone=tiny_backbone, **root)
    flags = {"backbone": tiny_backbone, "positive": [messy.labels[1]], **root}
    sidelong.audit(table, tmp_path / "cost", predictions=scores, **flags)
    plain = sidelong.audit(table[table.cue == "<b>A</b>"], tmp_path / "plain", **flags)
    assert plain.verdict != "found"
    for folder in tmp_path.iterdir():
        page = visit(folder / "report.html", viewport={"width": 400, "height": 800})
        assert page.evaluate("window.ran") is None and page.locator("img[src=x], main u, main b").count() == 0
        assert not cut_off(page), folder.name
        page.locator("button.view").first.click()
        assert (
            page.locator("#large").is_visible()
            and "sidelong " in page.locator("#provenance + table").text_content()
        )


def test_the_screening_report_shows_carriers_and_keeps_text_as_text(visit, messy, tmp_path):
    sidelong.screen(messy.out, messy.manifest, tmp_path)
    page = visit(tmp_path / "report.html")
    assert page.evaluate("window.ran") is None and page.locator("img[src=x], main u").count() == 0
    assert messy.labels[1] in page.locator("#a1").text_content()
    assert page.locator("#a1 .tile").count() == 6
