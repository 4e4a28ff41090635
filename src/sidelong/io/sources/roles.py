"""Giving each entry its label, split and patient, and merging the rows that name one file."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.formats.detect import stem
from sidelong.io.formats.dicom.images import DicomHeader
from sidelong.io.formats.files import member
from sidelong.io.labels import unified, without_rounding
from sidelong.io.options import ReadOptions
from sidelong.io.records import Entry, Item, Listing, Log
from sidelong.io.sources import layout, region_columns
from sidelong.io.tables.missing import is_missing
from sidelong.io.tables.table import Table
from sidelong.wording import clipped, count, quoted, some

_TICKS = ("x", "X", "×", "✓", "✔")

_PATIENT_COLUMNS = (
    *("patient", "patient id", "patientid", "subject", "subject id", "subjectid"),
    *("participant id", "case id", "caseid"),
)
_NARROWER_COLUMNS = ("case", "study id", "exam id", "lesion id", "slide id")
_PLACEHOLDER = re.compile(r"|anon(?:ymous|ymi[sz]ed)?|none|removed|redacted", re.I)
_MOST_ARMS = 4
# The endings by which tools name what they made from one picture, clip, volume or slide.
_PART = (
    r"aug(?:mented|mentation)?|[hv]?flip(?:ped)?(?:[ _-]?(?:[hv]|lr|ud|horizontal|vertical))?|mirror(?:ed)?"
    r"|rot(?:ated?|ation)?|zoom(?:ed)?|shear(?:ed)?|shift(?:ed)?|crop(?:ped)?|copy"
    r"|slice|frame|patch|tile|left|right|cc|mlo|[xyz](?=[ _-]?\d)"
)
_UNSURE = 10  # a scheme that needs so many sources is tried only where no other fits
# Naming schemes whose first group is the source, each with the fewest sources that show it to be in use.
_SCHEMES = {
    re.compile(r"(.+?)(?:_[a-z]{3,4})?\.rf\.[0-9a-z]{20,}.*"): 1,  # Roboflow
    re.compile(r".*?_original_(.+)\.\w{3,4}_[0-9a-f-]{36}"): 1,  # Augmentor
    re.compile(r"(?:.*[ _-])?((?:patient|person|subject|sub|video|clip)[ _-]?\d+)(?:[ _.-].*)?"): 3,
    re.compile(rf"(.*?\d.*?)(?:[ _.-]+(?:{_PART})(?:[ _-]*(?:\d+|\(\d+\)))*)+"): 3,
    re.compile(r"([^_]*\d)_.+"): _UNSURE,  # 00000506_028
}


def label_columns(listing: Listing, options: ReadOptions) -> list[str]:
    table = listing.table
    if options.label_from:
        return []
    if not options.label:
        return [column] if (column := table.find("label")) else []
    if listing.is_folder and not listing.joined and not table.has_any(options.label):
        raise InputError(
            f"--label names the column {quoted(options.label[0])}, and no table in {table.name} has it. "
            "Give the table of labels to --metadata."
        )
    return table.named(options.label)


def with_ticks_read(table: Table, options: ReadOptions) -> Table:
    """A column of labels that holds only crosses and blanks, as a form does, says yes and no."""
    for column in table.has_any(options.label) if not (options.positive or options.negative) else ():
        ticked = pc.is_in(cells := table.text(column), pa.array(_TICKS))
        if ticked.true_count and ticked.true_count + cells.null_count == len(cells):
            answers = pc.if_else(ticked, "yes", pc.if_else(cells.is_null(), "no", cells))
            at = table.data.column_names.index(column)
            table = replace(table, data=table.data.set_column(at, column, answers))
    return table


def read_columns(listing: Listing, options: ReadOptions) -> None:
    """Read the label and split columns."""
    entries = listing.entries
    columns = label_columns(listing, options)
    listing.roles.update(columns)
    if len(columns) == 1:
        for entry, cell in zip(entries, without_rounding(listing.cells(columns[0])), strict=True):
            entry.label = cell
    elif options.label_from == "folder" and not listing.is_folder:
        paths = [layout.split_and_levels(entry.path.parent.parts)[1] for entry in entries]
        depth = layout.shared_depth(paths)
        for entry, path in zip(entries, paths, strict=True):
            entry.label = path[depth] if len(path) > depth else ""
    elif options.label_from not in (None, "folder", "mask"):
        for entry, label in zip(
            entries, in_paths(entries, str(options.label_from), "--label-from"), strict=True
        ):
            entry.label = label
    for entry, label in zip(entries, unified([entry.label for entry in entries]), strict=True):
        entry.label = "" if options.label_from == "mask" else label
    if column := listing.table.column(options.split) if options.split else listing.table.find("split"):
        listing.roles.add(column)
        for entry, cell in zip(entries, unified(listing.cells(column)), strict=True):
            entry.split = cell.lower()


def in_paths(entries: list[Entry], rule: str, flag: str) -> list[str]:
    """What a regular expression, or its first group, finds in each file's name or else in its path."""
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise InputError(f"{flag} {quoted(rule)} is not a regular expression: {error}.") from None
    matches = (pattern.search(each.parts[-1]) or pattern.search("/".join(each.parts)) for each in entries)
    found = [match[min(pattern.groups, 1)] or "" if match else "" for match in matches]
    if not any(found):
        what = "patient" if flag == "--group-from" else "label"
        raise InputError(f"{flag} {rule} finds no {what} in paths such as {clipped(entries[0].name)}.")
    return found


def merge_repeats(listing: Listing, log: Log) -> None:
    """Make one entry of rows that name one file, as manifests with a row for each lesion do."""
    by_path: dict[object, list[Entry]] = defaultdict(list)
    for entry in listing.entries:
        by_path[entry.path].append(entry)
    repeated = []
    has_regions = len(by_path) < len(listing.entries) and region_columns.find(listing.table)
    for first, *others in by_path.values():
        if not others:
            continue
        repeated.append(first.name)
        are_lesions = listing.regions or has_regions or all(each.masks != first.masks for each in others)
        first.masks = tuple(dict.fromkeys(mask for entry in (first, *others) for mask in entry.masks))
        for role in ("label", "group", "split"):
            values = sorted({getattr(entry, role) for entry in (first, *others)})
            if role == "label" and are_lesions:
                first.label = "|".join(filter(None, values))
            elif len(values) > 1:
                first.header, first.problem = None, f"its rows disagree on the {role}: {some(values)}"
    if repeated:
        log.note(
            f"Listed more than once, and counted once: {count(len(repeated), 'image')} ({some(repeated)})."
        )
        listing.entries = [entries[0] for entries in by_path.values()]


def patients_from_paths(listing: Listing, rule: str, log: Log) -> None:
    entries = listing.entries
    if rule == "folder":
        levels = [layout.split_and_levels(entry.parts[:-1])[1] for entry in entries]
        groups = layout.patient_folders(levels)
    else:
        groups = in_paths(entries, rule, "--group-from")
    if not any(groups):
        raise InputError(f"--group-from {rule} finds no patient in paths such as {clipped(entries[0].name)}.")
    for entry, group in zip(entries, groups, strict=True):
        entry.group = group
    log.note(f"Patients were taken from the paths: {next(filter(None, groups))} is one.")


def patients_from_folders(listing: Listing, log: Log) -> None:
    """Where a manifest names no patients but its paths do, as in patient00001/study1/view1.jpg."""
    if any(entry.group or entry.folder for entry in listing.entries):
        return
    folders = [layout.named_patient(entry.parts[:-1]) for entry in listing.entries]
    if all(folders) and len(set(folders)) > 2:
        for entry, folder in zip(listing.entries, folders, strict=True):
            entry.folder = folder
        log.note(f"Folders such as {folders[0]} were taken for patients.")


def patient_columns(options: ReadOptions) -> tuple[str, ...]:
    """What the patient column may be called. To miss it would raise false alarms, so usual names count."""
    return (options.group,) if options.group else ("group", *_PATIENT_COLUMNS)


def patients_from_column(listing: Listing, options: ReadOptions, log: Log) -> None:
    if options.group_from:
        return
    table = listing.table
    column = table.column(options.group) if options.group else table.find("group")
    usual = next(filter(None, map(table.find, _PATIENT_COLUMNS)), None)
    if column and not options.group:  # in a study's table, a group is as often its cases or its controls
        are_arms = usual and len(set(listing.cells(column))) <= _MOST_ARMS < len(set(listing.cells(usual)))
        column = None if are_arms or column in table.has_any(options.label) else column
    if not column and (column := usual):
        log.note(f"The column {column!r} was taken to name the patient. --group names another.")
    if column:
        listing.roles.add(column)
        for entry, cell in zip(listing.entries, listing.cells(column), strict=True):
            entry.group = _named(cell)


def patients_from_narrower_column(listing: Listing, log: Log) -> None:
    """Where no patient is named, the images of one study or lesion are at least kept together."""
    if any(
        entry.group or entry.folder or (entry.header and _named(entry.header.patient))
        for entry in listing.entries
    ):
        return
    for column in filter(None, map(listing.table.find, _NARROWER_COLUMNS)):
        cells = list(map(_named, listing.cells(column)))
        if max(_MOST_ARMS, len(cells) / 10) < len(set(cells)) < len(cells):
            for entry, cell in zip(listing.entries, cells, strict=True):
                entry.folder = cell
            listing.roles.add(column)
            log.note(
                f"No patients are named, so each {column!r} counts as one. --group names another column."
            )
            return


@lru_cache(maxsize=4096)
def _named(patient: str) -> str:
    return "" if _PLACEHOLDER.fullmatch(patient) or is_missing(patient) else patient


def patients_of(items: Sequence[Item], log: Log) -> list[str]:
    """Each sample's group: the one given, else DICOM's PatientID, else its folder, study, source or file."""
    known = [item.entry.group or _named(item.header.patient) or item.entry.folder for item in items]
    known = [group or visit for group, visit in zip(known, _visits(items), strict=True)]
    sources = _sources([item.entry for item, group in zip(items, known, strict=True) if not group], log)
    known = [group or sources.get(item.entry.name, "") for item, group in zip(items, known, strict=True)]
    alone = {item.entry.name for item, group in zip(items, known, strict=True) if not group}
    if alone and any(known):
        log.warn(f"No patient is known for {count(len(alone), 'file')}; each counts as its own patient.")
    elif alone:
        log.note(
            "No patients are known, so each file counts as its own. If a patient has several, "
            "say so with --group or --group-from, or chance may pass for bias."
        )
    known = unified(known, by=str.casefold)
    return [group or item.entry.name for item, group in zip(items, known, strict=True)]


def _sources(entries: list[Entry], log: Log) -> dict[str, str]:
    """By a file's name, what it was made from, where the names show that several files have one source."""
    own = {entry.name: entry for entry in entries if not member(entry.path)}
    stems = {name: stem(entry.parts[-1]).casefold() for name, entry in own.items()}
    is_local = len(set(stems.values())) < len(stems)  # each folder counts from 1 again
    found = {name: "/".join([*own[name].parts[:-1] * is_local, ""]) for name in own}
    bases, example, labels = stems, "", {entry.label for entry in entries}
    for scheme, fewest in _SCHEMES.items():
        tried = {
            name: match[1] if (match := scheme.fullmatch(base)) else base for name, base in bases.items()
        }
        merged = Counter(source for source, _ in {(found[n] + tried[n], bases[n]) for n in own})
        shared = {source for source, files in merged.items() if files > 1}
        are_classes = len({(own[name].label, tried[name]) for name in own}) == len(labels) > 1
        if len(shared) >= fewest and not are_classes and (fewest < _UNSURE or not example):
            example = example or next(
                n for n in own if found[n] + tried[n] in shared and tried[n] != bases[n]
            )
            bases = tried
    if not example:
        return {}
    found = {name: folder + bases[name] for name, folder in found.items()}
    log.note(
        f"No patients are named, but the names of {count(len(found), 'file')} show "
        f"{count(len(set(found.values())), 'source')}, as {clipped(example)} does {clipped(found[example])}. "
        "Each counts as a patient. --group or --group-from names others."
    )
    return found


def _visits(items: Sequence[Item]) -> list[str]:
    """For DICOM files, the first file of their study; or of their stack, where all claim the same study."""
    headers = [item.header if isinstance(item.header, DicomHeader) else None for item in items]
    by_study = len({header.study for header in headers if header}) > 1
    first: dict[str, str] = {}
    visits = []
    for item, header in zip(items, headers, strict=True):
        shared = header and ((by_study and header.study) or (item.position is not None and header.series))
        visits.append(first.setdefault(shared, item.entry.name) if shared else "")
    return visits
