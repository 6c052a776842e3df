"""Folders and archives as they are downloaded, and the limits on them."""

import gzip
import io
import tarfile
import tracemalloc
import zipfile

import pytest

from hushbeat_core.errors import UserError
from hushbeat_device_sim.importers import limits, read_readings
from support.reading_files import (
    APPLE,
    BOTH,
    NOON,
    SAMPLES,
    apple_record,
    read,
    sample,
    since_noon,
    write,
    zipped,
)

DECOYS = {
    "a_clinical.xml": "<ClinicalDocument/><more>",
    "__MACOSX/._export.xml": b"\0\5\x16\7",
    "routes/walk.gpx": "<gpx><trk/></gpx>",
    "photo.jpg": b"\xff\xd8\xff" + bytes(range(256)) * 9,
    "steps.json": '[{"dateTime": "06/14/25 12:00:00", "value": "70"}]',
    "daily_resting_heart_rate.csv": f"timestamp,beats per minute\n{NOON},50\n",
    "weight.csv": f"time,value\n{NOON},70\n",
    "raw_tracker_steps.csv": SAMPLES["withings"][0].replace("64", "65"),
    "TEMP.csv": f"{NOON}.0\n4.0\n33.1\n33.2\n",
    "stress.csv": f"com.samsung.shealth.stress,1,3\nstart_time,heart_rate\n{NOON},70,\n",
}


def tarred(members):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, member in members.items():
            data = member.encode() if isinstance(member, str) else member
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return content.getvalue()


@pytest.mark.parametrize("pack", [None, zipped, tarred, lambda m: zipped({"in.zip": zipped(m)})])
def test_the_export_is_found_beside_decoys(tmp_path, pack):
    members = {**DECOYS, "santé/エクスポート.xml": APPLE}
    if pack:
        write(tmp_path, pack(members), "download")
    else:
        for name, content in members.items():
            write(tmp_path, content, f"download/{name}")
    readings = read_readings([tmp_path / "download"])
    assert (readings.formats, since_noon(readings)) == (("apple_health",), BOTH)
    notes = {note.partition("Passed over: ")[2][:21]: note for note in readings.notes()}
    assert "and 1 more" in notes["no heart-rate reading"]
    assert "photo.jpg" in notes["the layout is unknown"]
    assert "weight.csv" in notes["no column is named as"]


def test_each_path_is_one_person_unless_files_name_theirs(tmp_path):
    paths = [write(tmp_path, sample("gpx"), name) for name in ("a", "b")]
    assert read_readings(paths).person.tolist() == [0, 0, 1, 1]
    assert read_readings([paths[0], paths[0]]).person.tolist() == [0, 0]
    together = read_readings([tmp_path])
    assert since_noon(together) == BOTH
    assert "count as one person's" in together.notes()[-1]
    named = [write(tmp_path, sample("population"), name) for name in ("c", "d")]
    assert read_readings(named).persons == ("k",)


def test_a_damaged_member_is_named(tmp_path):
    with pytest.raises(UserError, match=r"file/b\.xml is cut short"):
        read(tmp_path, zipped({"a.xml": APPLE, "b.xml": APPLE[:-20]}))


def test_paths_without_readings_say_so(tmp_path):
    with pytest.raises(UserError, match="is empty"):
        read_readings([tmp_path])
    with pytest.raises(UserError, match="does not exist"):
        read_readings([tmp_path / "absent.csv"])
    with pytest.raises(UserError, match="in any of its 9 files"):
        read(tmp_path, zipped(DECOYS))


def test_links_in_a_folder_are_not_followed(tmp_path):
    write(tmp_path, sample("gpx"), "download/run.gpx")
    (tmp_path / "download/link").symlink_to(write(tmp_path, sample("tcx"), "outside"))
    readings = read_readings([tmp_path / "download"])
    assert readings.formats == ("gpx",)
    assert "links are not followed" in readings.notes()[0]


def test_a_members_name_is_only_a_name(tmp_path):
    readings = read(tmp_path, zipped({"../out.xml": APPLE, "\x1b[2J": "?"}), "in/file")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    assert "\x1b" not in "".join(readings.notes())


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda content: zipped({"a.csv": content}),
        lambda content: gzip.compress(content[:500_000]) * 20,
        lambda content: zipped({f"{i}.gz": gzip.compress(content[:900_000]) for i in range(20)}),
    ],
)
def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", limits.MIB)
    content = sample("population") + (b" " * 9999 + b"\n") * 1000
    with pytest.raises(UserError, match="expands to more than 200 times"):
        read(tmp_path, pack(content))


def test_archives_nest_only_so_deep(tmp_path):
    content = sample("gpx")
    for _ in range(limits.ARCHIVE_DEPTH + 1):
        content = zipped({"again.zip": content})
    with pytest.raises(UserError, match="archives deep"):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["apple_health", "tcx", "gpx", "table"])
@pytest.mark.parametrize("entity", ['"&b;&b;&b;"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_refused(tmp_path, name, entity):
    doctype = f"<!DOCTYPE x [<!ENTITY a {entity}>]>".encode()
    content = doctype + sample(name)
    if name == "table":
        book = zipfile.ZipFile(io.BytesIO(sample(name)))
        content = zipped({part: doctype + book.read(part) for part in book.namelist()})
    with pytest.raises(UserError, match="declares XML entities"):
        read(tmp_path, content)


def test_an_external_dtd_is_not_loaded(tmp_path):
    dtd = write(tmp_path, "<!ENTITY rate '64'>", "rates.dtd")
    text = f'<!DOCTYPE gpx SYSTEM "{dtd}">' + SAMPLES["gpx"][0].replace("64", "&rate;")
    assert since_noon(read(tmp_path, text)) == [(60, 88)]


@pytest.mark.parametrize(
    ("start", "piece", "times"),
    [
        ("<gpx>", "<a>", 200),
        ('{"resourceType": ', "[", 200),
        ('{"resourceType": "', "x", 5 * limits.MIB),
        ('<HealthData><Record a="', "x", 5 * limits.MIB),
        (SAMPLES["population"][0], "x", 5 * limits.MIB),
    ],
)
def test_endless_pieces_are_refused(tmp_path, start, piece, times):
    with pytest.raises(UserError, match="past the limit"):
        read(tmp_path, start + piece * times + "]")


def test_a_large_export_is_never_held_whole(tmp_path):
    steps = apple_record("2025-06-14 12:00:00 +0000", 7, "StepCount")
    path = write(tmp_path, APPLE.replace("</Health", steps * 150_000 + "</Health"))
    tracemalloc.start()
    try:
        readings = read_readings([path])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert since_noon(readings) == BOTH
    assert peak < path.stat().st_size / 5
