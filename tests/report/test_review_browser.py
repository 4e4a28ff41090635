import csv

import sidelong

NAME = '=HYPERLINK("x") <img src=x onerror="window.ran=1">, hair'


def test_a_review_from_the_first_click_to_the_rerun(visit, messy, tiny_backbone, tmp_path):
    page = visit(messy.out / "report.html")
    rows = {row["image"]: row for row in messy.result.images.to_pylist()}
    threshold, dialog = messy.result.attributes[0].threshold, page.locator("#marking")
    page.get_by_role("button", name="Go through its images").click()
    doubtful = rows[dialog.get_attribute("data-image")]
    assert abs(doubtful["a1"] - threshold) < 0.011 + min(abs(row["a1"] - threshold) for row in rows.values())
    assert dialog.locator("svg").bounding_box()["height"] > 400
    for key in ("n" if doubtful["a1_flag"] else "y", "y", "u", "Escape"):
        page.keyboard.press(key)
    page.get_by_label("Rename").fill("<b>a ring</b>")
    page.get_by_label("It is").select_option("artefact")

    page.get_by_label("Teach a new cue").fill("score")
    page.keyboard.press("Enter")
    assert not dialog.is_visible()
    page.get_by_label("Teach a new cue").fill(NAME)
    page.keyboard.press("Enter")
    for turn in range(40):
        has = rows[dialog.get_attribute("data-image")]["a1_flag"]
        if turn % 2:
            page.keyboard.press("y" if has else "n")
        else:
            dialog.get_by_role("button", name="Has it" if has else "Does not").click()

    page.reload()
    assert page.get_by_label("Rename").first.input_value() == "<b>a ring</b>"
    with page.expect_download() as download:
        page.get_by_role("button", name="Save the review").click()
    download.value.save_as(tmp_path / "review.csv")
    with (tmp_path / "review.csv").open(encoding="utf-8", newline="") as file:
        saved = list(csv.reader(file))
    assert len(saved) == 1 + 2 + 40 and not any(cell.startswith("=") for row in saved for cell in row)

    flags = {"backbone": tiny_backbone, "positive": [messy.labels[1]]}
    again = sidelong.audit(messy.manifest, tmp_path / "again", review=tmp_path / "review.csv", **flags)
    now = {row["image"]: row for row in again.images.to_pylist()}
    assert now[doubtful["image"]]["a1_flag"] != doubtful["a1_flag"] and NAME in again.images.column_names
    assert (
        again.attributes[0].description.startswith("<b>a ring</b>") and again.summary == messy.result.summary
    )
    assert sidelong.load(tmp_path / "again").images == again.images

    second = visit(tmp_path / "again" / "report.html")
    assert "<b>a ring</b>" in second.locator("#changes").text_content()
    assert second.evaluate("window.ran") is None and second.locator("img[src=x], main b").count() == 0
    with second.expect_download() as download:
        second.get_by_role("button", name="Save the review").click()
    with download.value.path().open(encoding="utf-8", newline="") as file:
        assert sorted(csv.reader(file)) == sorted(saved)


def test_two_audits_in_one_browser_keep_their_reviews_apart(visit, messy, phantom_audit, tmp_path):
    for name, folder in (("one", messy.out), ("other", phantom_audit)):
        (tmp_path / f"{name}.html").write_bytes((folder / "report.html").read_bytes())
    page = visit(tmp_path / "one.html")
    page.get_by_label("It is").select_option("dismissed")
    page.goto((tmp_path / "other.html").as_uri())
    assert page.get_by_label("It is").input_value() == ""
    page.goto((tmp_path / "one.html").as_uri())
    assert page.get_by_label("It is").input_value() == "dismissed"
    page.get_by_role("button", name="Undo").click()
    assert page.get_by_label("It is").input_value() == ""


def test_undo_while_marking_keeps_to_that_cue_and_the_dialog_fits_a_phone(visit, messy):
    page = visit(messy.out / "report.html", viewport={"width": 400, "height": 700})
    page.get_by_role("button", name="Go through its images").click()
    for key in ("y", "Escape"):
        page.keyboard.press(key)
    marked = page.locator("#rulings span").first.text_content()
    page.get_by_label("Teach a new cue").fill("drain")
    for key in ("Enter", "y", "u", "u"):
        page.keyboard.press(key)
    assert page.locator("#rulings span").first.text_content() == marked
    assert page.locator("#marking").evaluate(
        "(e) => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight"
    )
