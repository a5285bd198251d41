import json
from pathlib import Path

from wheelgap.pipeline import reading
from wheelgap.system import records

STORED = Path(__file__).parent / "stored/format-1/run.json"


def test_what_an_earlier_release_said_only_in_sentences_is_read_into_fields(tmp_path):
    run, unread = json.loads(STORED.read_text()), "Left out of the data (not JPEG): Thumbs.db."
    run["gaps"][0]["notes"].append("Not explained, since the run's time was used up.")
    run["comparisons"][0]["notes"] += [unread, "Something else."]
    (path := tmp_path / "run.json").write_text(json.dumps(run))

    found = reading.read(path)

    assert [gap.out_of_time for gap in found.gaps[:2]] == [True, False]
    assert [each.left_out for each in found.comparisons[:2]] == [(unread,), ()]
    records.save(path, found)
    assert reading.read(path) == found


def test_an_earlier_releases_cause_gets_its_subject_and_detail(tmp_path):
    run = json.loads(STORED.read_text())
    gap = next(each for each in run["gaps"] if each["causes"])
    said = ["cv::resize: OpenCV 3 in A, 4 in B; also: this", "B waits"]
    gap["causes"] = [gap["causes"][0] | {"summary": each} for each in said]
    gap["causes"].append(gap["causes"][0] | {"subject": "`a: b`", "detail": "c"})
    (path := tmp_path / "run.json").write_text(json.dumps(run))

    causes = next(each for each in reading.read(path).gaps if each.causes).causes

    assert [(each.subject, each.detail) for each in causes] == [
        ("cv::resize", "OpenCV 3 in A, 4 in B; also: this"),
        ("", "B waits"),
        ("`a: b`", "c"),
    ]
    assert [each.summary for each in causes[:2]] == said
