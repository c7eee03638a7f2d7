import csv
import json
from pathlib import Path

from simulate.archive import Archive


def test_show_summarises_and_exports_text_as_text(ranvier):
    saved = Archive("example", 3, {"inner": {"rate": 0.5}})
    saved.add("games/names", ["=1+1", "b"])
    saved.add("games/scores", [[1, -2], [3, 4]], "bricks")
    saved.save("a.h5")
    status, output, _ = ranvier("show a.h5 --out tables")
    assert status == 0
    assert "inner/rate  0.5" in output
    assert "2 x 2 int64, -2 to 4 bricks" in output
    (table,) = Path("tables").glob("*.csv")
    assert list(csv.reader(table.read_text().splitlines())) == [
        ["names", "scores 0 (bricks)", "scores 1 (bricks)"],
        ["'=1+1", "1", "-2"],
        ["b", "3", "4"],
    ]
    assert ranvier("show a.h5 --out tables")[0] == 2
    assert json.loads(ranvier("show a.h5 --json")[1])["data"]["games/scores"]["shape"] == [2, 2]
