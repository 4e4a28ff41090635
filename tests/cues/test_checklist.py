"""The checklist, the rule that accepts cues, and their causes, on measures with known answers."""

from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from sidelong import shortcuts
from sidelong.cues.acceptance import accept
from sidelong.cues.checklist import check
from sidelong.cues.cue import Cue, Evidence, Name
from sidelong.explain.causes import causes, decision
from sidelong.features.marks import KINDS
from sidelong.features.measures import NAMES, Measures, measure, names
from sidelong.stats.study import Study

COUNT = 240
Y = np.arange(COUNT) % 2
STUDY = Study(Y, np.arange(COUNT))
BOXES = measure(np.zeros((16, 16, 1), np.uint8))["boxes"].shape


def measures(count=COUNT, sides=200, **given):
    """Of images that have nothing but what is given, and no blank region."""
    sides = np.broadcast_to(sides, count)
    blank = [name for view in ("air", "glass", "skin") for name in shortcuts.known()[view].view]
    plain = dict.fromkeys(names(), 0.0) | dict.fromkeys(KINDS, -5.0) | dict.fromkeys(blank, np.nan)
    plain |= {"size": sides, "aspect": 1.0, "log_width": np.log(sides), "log_height": np.log(sides)}
    values = np.column_stack([np.broadcast_to(each, count) for each in (plain | given).values()])
    return Measures(values.astype(np.float32), np.zeros((count, *BOXES), int), np.c_[sides, sides])


def carried(positives, negatives, y=Y, seed=None):
    """These exact shares of each class: the first images, or with a seed, some by lot."""
    place = np.arange(len(y) // 2) if seed is None else np.random.default_rng(seed).permutation(len(y) // 2)
    return np.repeat(place, 2) / (len(y) / 2) < np.where(y == 1, positives, negatives)


def mark(flags):
    return np.where(flags, 9.0, -5.0)


def glass(blue, present=True):
    level = np.where(present, 230.0, np.nan)
    return {"glass_level": level, "glass_red": 0 * level, "glass_blue": blue + 0 * level}


def checked(measured, study=STUDY, **more):
    return check(measured, study, np.random.default_rng(0), **more)


def entries(found):
    return {entry.cue.id: entry for entry in found.entries}


def searched(*flags, local=True, kind="pattern"):
    boxes, name = np.zeros((COUNT, 4)), Name(kind=kind, local=local)
    cues = [Cue("", None, name, Evidence.of(each, STUDY, 1, 0.001), 0.5, each * 1.0, boxes) for each in flags]
    return SimpleNamespace(propose=lambda: cues)


def listed(*finders, masked=True):
    return [cue.name.check or "searched" for cue in accept(finders, STUDY, masked)]


def diagnosed(measured, **more):
    found = causes(accept([checked(measured, **more)], STUDY, masked=False), STUDY)
    return [cause.kind for cause in found], decision(found, is_settled=True)


@pytest.mark.parametrize(
    ("coarse", "marked", "expected"),
    [
        ((1, 0), (0.5, 0), ["compression"]),  # blocks pass for a mark
        ((0.6, 0), (0.5, 0), ["compression"]),
        ((1, 0), (0, 0.6), ["compression"]),  # they wipe out a mark that both classes have
        ((0.2, 0.2), (0.8, 0), ["ruler"]),
    ],
)
def test_a_mark_is_not_blamed_for_what_coarse_jpeg_does(coarse, marked, expected):
    found = checked(measures(compression=95.0 * carried(*coarse), ruler=mark(carried(*marked))))
    assert listed(found) == expected


def test_a_mark_passes_in_either_direction_and_the_rest_are_listed():
    found = entries(checked(measures(caliper=mark(carried(0.1, 0.6)), text=mark(carried(0.3, 0.3)))))
    assert [found[name].outcome for name in ("caliper", "text", "ink")] == ["passed", "not_passed", "absent"]
    cue = found["caliper"].cue
    assert (cue.evidence.side, cue.name.nature, cue.evidence.gap) == (0, "artefact", pytest.approx(0.5))
    assert set(NAMES[:13]) <= found.keys()


def test_false_flags_that_follow_the_disease_are_no_finding_in_a_large_dataset():
    y = np.arange(6000) % 2
    found = checked(measures(len(y), ink=mark(carried(0.015, 0, y))), Study(y, np.arange(len(y))))
    assert entries(found)["ink"].outcome == "slight" and not found.propose()


@pytest.mark.parametrize(
    "given", [{"dark_corners": 0.9 * carried(0.6, 0.1)}, {"sides": 200 + 50 * carried(0.6, 0.1)}]
)
def test_what_no_body_makes_is_an_artefact(given):
    assert {cue.name.nature for cue in checked(measures(**given)).propose()} == {"artefact"}


def test_a_slight_shift_in_size_is_no_cue():
    assert not checked(measures(size=200 + 0.2 * Y)).propose()


def test_the_size_of_a_cell_that_was_cropped_to_its_outline_is_its_anatomy():
    sides = np.random.default_rng(0).integers(100, 140, COUNT) + 25 * Y
    assert listed(checked(measures(sides=sides))) == ["size"]
    assert not listed(checked(measures(sides=sides, cut_out=1)))


def test_coin_flips_pass_nothing_even_where_positives_have_more_images():
    for seed in range(25):
        rng = np.random.default_rng(seed)
        ill = rng.random(80) < 0.5
        units = np.repeat(np.arange(80), np.where(ill, 4, 1))
        own = {name: mark(rng.random(80) < 0.3)[units] for name in ("caliper", "text", "ruler")}
        measured = measures(
            len(units), rng.integers(200, 400, 80)[units], **own, **glass(rng.normal(size=80)[units])
        )
        assert not checked(measured, Study(ill[units].astype(int), units)).propose()


def test_a_column_that_is_adjusted_for_accounts_for_its_mark():
    site = carried(0.7, 0.2)
    flags = site & (np.random.default_rng(0).random(COUNT) < 0.9)
    assert checked(measures(text=mark(flags))).propose()
    assert not checked(measures(text=mark(flags)), Study(Y, STUDY.units, site[:, None] * 1.0)).propose()


def test_a_view_is_tested_by_how_a_blank_looks_and_not_by_who_has_one():
    noise, present = np.random.default_rng(0).normal(size=COUNT), carried(0.4, 1)
    assert not listed(checked(measures(**glass(noise, present))))
    assert listed(checked(measures(**glass(noise + 3 * Y, present)))) == ["glass"]


def test_a_forest_scores_new_images_as_the_library_would():
    [cue] = checked(measures(**glass(20.0 * Y))).propose()
    fresh = cue.detector.read(measures(3, **glass(np.array([0.0, 20, 20]), np.array([True, True, False]))))
    assert fresh.tolist() == [-1, 1, 0]


def test_a_tag_of_the_device_is_a_source_and_one_of_the_patient_is_not_tested():
    makers = np.where(carried(0.8, 0.2), "A", "B")
    assert diagnosed(measures(), tags=pa.table({"Manufacturer": makers})) == (["source"], "fixable")
    assert diagnosed(measures(), tags=pa.table({"Exposure": makers})) == ([], "usable")


def test_machines_are_found_without_labels_but_a_grain_may_be_tissue():
    machine = np.where(carried(0.9, 0.1), 2, np.arange(COUNT) // 2 % 2)
    found = checked(measures(noise=machine + np.random.default_rng(0).normal(0, 0.05, COUNT)))
    assert [name for name in entries(found) if name.startswith("source")] == [
        "source_1",
        "source_2",
        "source_3",
    ]
    [cue] = accept([found], STUDY, masked=True)
    assert np.array_equal(cue.flags, machine == 2) and not cue.is_artefact


def test_one_machine_gives_no_sources():
    assert "source_1" not in entries(checked(measures(noise=np.random.default_rng(0).normal(size=COUNT))))


def test_a_size_is_listed_once_and_not_again_as_a_source():
    assert listed(checked(measures(sides=128 - 8 * Y))) == ["size"]


def test_a_searched_cue_is_dropped_only_if_it_is_the_known_one_again():
    rng, flags = np.random.default_rng(0), carried(0.6, 0.1)
    again, other = flags ^ (rng.random(COUNT) < 0.03), rng.random(COUNT) < 0.05 + 0.4 * Y
    first, second = accept([searched(again, other), checked(measures(text=mark(flags)))], STUDY, masked=True)
    assert (first.id, first.name.check, len(first.also)) == ("a1", "text", 1)
    assert second.id == "a2" and np.array_equal(second.flags, other)


@pytest.mark.parametrize(("kind", "share"), [("caliper", 0.55), ("other", 0.75)])
def test_a_mark_that_the_detector_partly_misses_is_listed_once(kind, share):
    finders = checked(measures(**{kind: mark(carried(0.55, 0.1))})), searched(carried(0.75, 0.1))
    [cue] = accept(finders, STUDY, masked=True)
    assert cue.name.check == kind and cue.evidence.shares[1] == pytest.approx(share)


def test_without_masks_the_search_never_takes_over_an_artefact():
    finders = checked(measures(other=mark(carried(0.55, 0.1)))), searched(carried(0.75, 0.1))
    assert accept(finders, STUDY, masked=False)[0].evidence.shares[1] == pytest.approx(0.55)


def test_a_measure_that_only_follows_a_stronger_cue_is_no_cue_of_its_own():
    carriers = carried(0.7, 0.1)
    some, blur = carriers & (np.arange(COUNT) // 2 % 5 < 3), searched(carriers, local=False, kind="sharpness")
    assert listed(checked(measures(compression=30.0 * some))) == ["compression"]
    assert listed(checked(measures(compression=30.0 * some)), blur) == ["searched"]
    assert listed(checked(measures(compression=30.0 * carriers)), blur) == ["compression"]


def test_two_marks_that_always_come_together_are_two_cues_and_one_cause():
    both = measures(caliper=mark(carried(0.6, 0.1)), text=mark(carried(0.6, 0.1)))
    assert listed(checked(both)) == ["caliper", "text"] and diagnosed(both) == (["mark"], "fixable")


@pytest.mark.parametrize(
    ("given", "kinds", "decided"),
    [
        ({}, [], "usable"),
        ({"caliper": mark(Y)}, ["mark"], "fixable"),
        ({"padding": 0.1 * Y, "sides": 200 + 20 * Y}, ["framing"], "fixable"),
        ({"sides": 200 + 100 * Y}, ["source"], "unusable"),
        ({"text": mark(Y), **glass(20.0 * Y)}, ["source"], "unusable"),
        ({"compression": 30.0 * carried(0.7, 0.2)}, ["processing"], "fixable"),
        ({"compression": 30.0 * carried(0.65, 0.9)}, [], "usable"),  # as a lesion's detail can hide the trace
        ({"compression": 30.0 * carried(0.7, 0.2), "dark_corners": carried(0.7, 0.2)}, ["source"], "fixable"),
        (
            {"ruler": mark(carried(0.8, 0.2, seed=1)), "padding": 0.1 * carried(0.6, 0.2, seed=2)},
            ["mark", "framing"],
            "fixable",
        ),
    ],
)
def test_cues_that_pick_out_the_same_images_are_one_cause(given, kinds, decided):
    assert diagnosed(measures(**given)) == (kinds, decided)


def test_copies_are_counted_among_images_even_where_patients_have_several():
    place = np.arange(COUNT)
    (cause,) = causes([], Study(Y, np.where(Y, place % 8, place)), owners=np.where(Y, place % 80, place))
    assert cause.originals == ((1, 4, 120),)


@pytest.mark.parametrize(("background", "decided"), [(0.7, "fixable"), (0.99, "unusable")])
def test_a_source_is_past_mending_where_it_parts_the_backgrounds_fully(background, decided):
    measured = measures(compression=30.0 * carried(0.7, 0.2), dark_corners=carried(0.7, 0.2))
    cues = accept([checked(measured)], STUDY, masked=False)
    found = causes(cues, STUDY, background=background)
    assert ([cause.kind for cause in found], decision(found, is_settled=True)) == (["source"], decided)


@pytest.mark.parametrize(
    ("pictures", "named", "kinds", "decided"),
    [
        (4, False, ["copies"], "unusable"),
        (60, False, ["copies"], "fixable"),
        (60, True, [], "usable"),
        (110, False, [], "usable"),
    ],
)
def test_a_class_of_a_few_pictures_copied_many_times_is_a_cause(pictures, named, kinds, decided):
    units = np.arange(COUNT) % (2 * pictures)
    found = causes([], Study(Y, units), units if named else np.arange(COUNT))
    assert ([cause.kind for cause in found], decision(found, is_settled=True)) == (kinds, decided)
