from dataclasses import replace

import numpy as np
import pytest

from sidelong.features.measures import BOXED, NAMES, Measures
from sidelong.known.checklist import check
from sidelong.known.items import ITEMS
from sidelong.known.merging import merged
from sidelong.known.records import records, sources_sentence
from sidelong.methods.protocol import Analysis, Cue
from sidelong.stats.study import Study

COUNT = 240
Y = np.arange(COUNT) % 2
STUDY = Study(Y, np.arange(COUNT))


def measures(count=COUNT, sides=200, **given):
    """Of images that have nothing but what is given."""
    sides = np.broadcast_to(sides, count)
    plain = dict.fromkeys(NAMES, 0.0) | {name: -5.0 for name, item in ITEMS.items() if item.drawn}
    plain |= {"size": sides, "aspect": 1.0, "log_width": np.log(sides), "log_height": np.log(sides)}
    values = np.column_stack([np.broadcast_to(each, count) for each in (plain | given).values()])
    return Measures(values.astype(np.float32), np.zeros((count, len(BOXED), 4), int), np.c_[sides, sides])


def carried(positives, negatives, y=Y):
    """These exact shares of each class."""
    place = np.arange(len(y)) // 2 / (len(y) / 2)
    return place < np.where(y == 1, positives, negatives)


def mark(flags):
    return np.where(flags, 9.0, -5.0)


def checked(measured, study=STUDY, **more):
    return check(measured, study, np.random.default_rng(0), **more)


def test_a_mark_passes_in_either_direction_and_the_rest_are_listed():
    found = checked(measures(caliper=mark(carried(0.1, 0.6)), text=mark(carried(0.3, 0.3))))
    entries = found.by_name()
    assert list(entries) == list(ITEMS) and found.p_value <= 0.01
    assert [entries[name].outcome for name in ("caliper", "text", "ink")] == [
        "passed",
        "not_passed",
        "absent",
    ]
    assert (entries["caliper"].cue.side, entries["caliper"].known.nature) == (0, "artefact")
    assert entries["caliper"].gap == pytest.approx(0.5)


def test_false_flags_that_follow_the_disease_are_no_finding_in_a_large_dataset():
    y = np.arange(6000) % 2
    found = checked(measures(len(y), ink=mark(carried(0.02, 0, y))), Study(y, np.arange(len(y))))
    entry = found.by_name()["ink"]
    assert entry.cue.p_value <= 0.01 and entry.outcome == "slight" and found.p_value == 1


def test_what_a_body_could_make_is_never_an_artefact():
    found = checked(measures(dark_corners=0.9 * carried(0.6, 0.1)))
    assert [(entry.item.name, entry.known.nature) for entry in found.passed] == [("dark_corners", "unclear")]


def test_a_slight_shift_in_size_is_no_cue():
    assert not checked(measures(size=200 + 0.2 * Y)).passed


def test_coin_flips_pass_nothing_even_where_positives_have_more_images():
    passed = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        ill = rng.random(80) < 0.5
        units = np.repeat(np.arange(80), np.where(ill, 4, 1))
        own = {name: mark(rng.random(80) < 0.3)[units] for name in ("caliper", "text", "ruler")}
        measured = measures(len(units), rng.integers(200, 400, 80)[units], **own)
        passed += bool(checked(measured, Study(ill[units].astype(int), units)).passed)
    assert passed == 0


def test_a_column_that_is_adjusted_for_accounts_for_its_mark():
    site = carried(0.7, 0.2)
    flags = site & (np.random.default_rng(0).random(COUNT) < 0.9)
    assert checked(measures(text=mark(flags))).passed
    assert not checked(measures(text=mark(flags)), Study(Y, STUDY.units, site[:, None] * 1.0)).passed


def test_machines_are_found_without_labels_and_one_that_gave_the_positives_is_named():
    rng = np.random.default_rng(0)
    machine = np.where(carried(0.9, 0.1), 2, np.arange(COUNT) // 2 % 2)
    found = checked(measures(noise=machine + rng.normal(0, 0.05, COUNT)))
    analysis, _ = merged(Analysis.blank(COUNT), found, STUDY, masked=True)
    sentence = sources_sentence(records(found, analysis.cues, Y, ("well", "ill"))[1], ("well", "ill"))
    assert "from 3 devices" in sentence and "gave 90% of the ill images and 10% of the well ones" in sentence
    assert np.array_equal(analysis.cues[0].flags, machine == 2)


def test_one_machine_gives_no_sources():
    assert list(checked(measures(noise=np.random.default_rng(0).normal(size=COUNT))).by_name()) == list(ITEMS)


def test_a_size_is_named_once_and_not_again_as_a_source():
    analysis, _ = merged(Analysis.blank(COUNT), checked(measures(sides=128 - 8 * Y)), STUDY, masked=True)
    assert [cue.known.what for cue in analysis.cues] == ["smaller image sizes (120 × 120 px)"]


def test_a_blind_cue_is_dropped_only_if_it_is_the_known_one_again():
    rng, flags = np.random.default_rng(0), carried(0.6, 0.1)
    again, other = flags ^ (rng.random(COUNT) < 0.03), rng.random(COUNT) < 0.05 + 0.4 * Y
    blind = [Cue(1, 0.001, True, each * 1.0, 0.5, np.zeros((COUNT, 4))) for each in (again, other)]
    searched = replace(Analysis.blank(COUNT), cues=blind)
    analysis, origins = merged(searched, checked(measures(text=mark(flags))), STUDY, masked=True)
    assert origins == [1] and analysis.cues[0].known.check == "text" and analysis.cues[1] is blind[1]
    assert analysis.p_value <= 0.01


def blind_cue(flags, local=True):
    return Cue(1, 0.001, local, flags * 1.0, 0.5, np.zeros((COUNT, 4)))


def listed(found, *blind):
    analysis, _ = merged(replace(Analysis.blank(COUNT), cues=list(blind)), found, STUDY, masked=True)
    assert all(
        check.attribute for check in records(found, analysis.cues, Y, "np")[0] if check.outcome == "passed"
    )
    return [cue.known.check if cue.known else "blind" for cue in analysis.cues]


@pytest.mark.parametrize(("kind", "kept"), [("caliper", "caliper"), ("other", "blind")])
def test_a_mark_that_the_detector_partly_misses_is_listed_once(kind, kept):
    found = checked(measures(**{kind: mark(carried(0.55, 0.1))}))
    assert listed(found, blind_cue(carried(0.7, 0.1))) == [kept]


def test_a_measure_that_only_follows_a_stronger_cue_is_no_cue_of_its_own():
    carriers = carried(0.7, 0.1)
    some = carriers & (np.arange(COUNT) // 2 % 5 < 3)
    assert listed(checked(measures(compression=30.0 * some))) == ["compression"]
    assert listed(checked(measures(compression=30.0 * some)), blind_cue(carriers, False)) == ["blind"]
    assert listed(checked(measures(compression=30.0 * carriers)), blind_cue(carriers, False)) == [
        "compression"
    ]


def test_a_mark_that_all_images_have_is_not_said_to_be_missing_where_it_is_faint():
    flags = carried(0.3, 0.8)
    faint, absent = (checked(measures(text=np.where(flags, 6.0, low))).by_name()["text"] for low in (1, -5))
    assert absent.known.what == ITEMS["text"].noun
    assert faint.known.what == f"{ITEMS['text'].noun} that stand out clearly"
