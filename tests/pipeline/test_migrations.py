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
