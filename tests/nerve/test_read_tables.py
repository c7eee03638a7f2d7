import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_allclose

import nerve
from nerve.recordings.formats import tables

from .sample_files import write_npy

SIGNAL = "time (ms),a (mV),b [uV]\n0,0.5,-1\n0.05,1.25,2e1\n0.1,-0.75,3\n"
EVENTS = "start,stop,label\n0.1,0.25,touch\n0.3,0.5,pinch\n"
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: (
        '"' + text.replace(",", '","').replace("\n", '"\n"').replace(".", ",")[:-1]
    ),
    "capitals": lambda text: text.upper(),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n,,\n\n"),
    "title": lambda text: "Rat 4; left leg,,\n" + text,
    "dated title": lambda text: "2020,,\n" + text,
    "empty columns": lambda text: "".join(f",{line},\n" for line in text.splitlines()),
    "notes of several lines": lambda text: text.replace("\n", ',"cable; loose\n\n"\n').replace(
        '"cable; loose\n\n"', "notes", 1
    ),
    "spaces": lambda text: text.replace(",", " , "),
}


def signal(tmp_path, text, **options):
    (tmp_path / "a.csv").write_bytes(text.encode())
    return nerve.read(tmp_path / "a.csv", **options)


def stretches(tmp_path, text):
    (tmp_path / "a_events.csv").write_bytes(text.encode())
    return nerve.read(write_npy(tmp_path / "a.npy"), rate=1000).stretches


@pytest.mark.parametrize("how", SAVED)
def test_tables_read_the_same_however_they_were_saved(tmp_path, how):
    recording = signal(tmp_path, SAVED[how](SIGNAL))
    assert (recording.rate, recording.units) == (20000, "uV")
    assert_allclose(recording.signal, [[500, -1], [1250, 20], [-750, 3]])
    found = [(*edges, label.lower()) for *edges, label in stretches(tmp_path, SAVED[how](EVENTS))]
    assert found == [(100, 250, "touch"), (300, 500, "pinch")]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("eng\n0,5\n-1,25\n3\n", [[0.5], [-1.25], [3]]),
        ("0.5\n-1.25\n", [[0.5], [-1.25]]),
        (",0,1,2\n0,5,6,7\n1,8,9,9\n", [[5, 6, 7], [8, 9, 9]]),
        (",0,1\n0,0.5,1.5\n", [[0.5, 1.5]]),
        ("a,b\nmV,uV\n1,2\n", [[1000, 2]]),
        ("a,trigger\nmV,-\n1,0\n", [[1000]]),
        ("A (u V),b_mV,notes\n1,2,checked\n3,4,\n", [[1, 2000], [3, 4000]]),
        ("t_1,t_2\n5,6\n", [[5, 6]]),
        ("time (s),a\ns,mV\n0,1\n0.01,2\n", [[1000], [2000]]),
        ("sample,a,trigger\n1,7,0\n2,8,0\n", [[7], [8]]),
    ],
)
def test_layouts_of_a_signal(tmp_path, text, values):
    assert signal(tmp_path, text, rate=100).signal.tolist() == values


def test_the_rate_survives_rounded_times(tmp_path):
    rows = "".join(f"{time:.6f},1\n" for time in np.arange(500) / 30000)
    assert signal(tmp_path, "Time,eng\n" + rows).rate == 30000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5\n-1,25\n", "two columns, or one with decimal commas"),
        ("a\tb\n1,234\t5\n", "line 2: the ',' in '1,234' may mark decimals or thousands"),
        ("a;b\n1,5;2.5\n", "line 2, column 1: '1,5' is not a finite number"),
        ("a,b\n1,2\n\n3,NaN\n", "line 4, column 2: 'NaN'"),
        ('a,b\n0.5,"1,234.5"\n', "line 2: '1,234.5' has a thousands separator"),
        ("a,b,c\n1,,2\n3,,4\n", "line 2, column 2: ''"),
        ("a,b\n1,2\n3\n", "line 3, column 2: ''"),
        ("a,b\n#N/A,2\n3,4\n", "line 2, column 1: '#N/A'"),
        ("a,b\n0,5,1,5\n", "column 3 has no heading"),
        ("time,a\n0,1\n1,1\n2,1\n9,1\n", "not evenly spaced"),
        ("".join(f"{n / 100},0.5\n" for n in range(30)), "channel 0 .* that only rises"),
        ("a,Zeit\n" + "".join(f"0.5,{n}\n" for n in range(30)), r"Zeit\) that only rises"),
        (",".join(["0.5"] * 200) + "\n", "its rows may be the channels"),
        ("a,b\n", "no rows of numbers"),
    ],
)
def test_a_doubtful_signal_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"a\.csv.*{message}"):
        signal(tmp_path, text, rate=100)


@pytest.mark.parametrize(
    "text",
    [
        "onset\tduration\ttrial_type\n0.1\t0.2\ttouch\n0.3\t0.3\tpinch\n",
        "Stimulus,Start (ms),End (ms)\npinch,300,600\ntouch,100,300\n",
        "start_sample,stop_sample,class\n100,300,touch\n300,600,pinch\n",
        "time,event\n0.1,touch\n0.3,pinch\n",
    ],
)
def test_layouts_of_events(tmp_path, text):
    assert stretches(tmp_path, text) == [(100, 300, "touch"), (300, 600, "pinch")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,stop,label\n100,250,a\n", r"from 100 to 250 s, but .* lasts 0.6 s"),
        ("start,stop,label\n0.2,0.1,a\n", "ends before"),
        ("start,stop,label\n0,0.2,a\n0.1,0.3,b\n", "overlap at 0.1 s"),
        ("start,stop,label\n0,0.2,\n", "line 2 has no label"),
        ("start,stop,label\n0,1,0,2,a\n", "more cells than headings"),
        ("start (h),label\n0,a\n", "times in 'h'"),
        ("start,label,class\n0,a,b\n", "several columns that could be the label"),
        ("0,0.2,a\n", "no row of headings"),
    ],
)
def test_doubtful_events_are_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=rf"a_events\.csv.*{message}"):
        stretches(tmp_path, text)


def table(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [columns, *rows])


NOISE = np.random.default_rng(0).normal(size=400).round(3)


@pytest.mark.parametrize("heading", ["gesture", "Target", "class_id", "restimulus"])
def test_a_column_of_labels_is_not_signal(tmp_path, heading):
    recording = signal(
        tmp_path, table(a=NOISE, **{heading: np.repeat([0, 1, 0, 2], 100)}), rate=100
    )
    assert (recording.channels, recording.stretches) == (1, [(100, 200, "1"), (300, 400, "2")])


def test_words_are_classes_and_repetitions_part_trials(tmp_path):
    words, counter = np.repeat(["", "fist", "fist", "rest"], 100), np.repeat([1, 2], 200)
    words[150] = "FIST"
    text = table(who=["Ann"] * 400, a=NOISE, label=words, repetition=counter, subject=[7] * 400)
    recording = signal(tmp_path, text, rate=100)
    assert recording.stretches == [(100, 200, "fist"), (200, 300, "fist"), (300, 400, "rest")]
    assert [recording.trial_of(each) for each in recording.stretches] == ["1", "2", "2"]
    assert (recording.channels, recording.subject) == (1, "7")
    assert signal(tmp_path, text, rate=100, trigger="who").stretches[0] == (0, 200, "Ann")


def test_times_with_no_unit_that_may_be_milliseconds(tmp_path):
    text = table(time=2000 + np.arange(400) / 2, a=NOISE)
    with pytest.raises(ValueError, match=r"2 Hz in seconds and 2000 Hz in ms.*give the rate"):
        signal(tmp_path, text)
    (tmp_path / "a_events.csv").write_text("start,stop,label\n2.05,2.1,touch\n")
    assert signal(tmp_path, text, rate=2000).stretches == [(100, 200, "touch")]


def test_held_values_fill_skipped_rows_and_arrival_times_need_a_rate(tmp_path):
    held, kept = NOISE[::10].repeat(10), np.delete(np.arange(400), [13, 14, 207])
    recording = signal(tmp_path, table(time_ms=kept, a=held[kept]))
    assert recording.rate == 1000
    assert_allclose(recording.signal[:, 0], held, rtol=1e-6)
    with pytest.raises(ValueError, match="not evenly spaced"):
        signal(tmp_path, table(time_ms=kept, a=NOISE[kept]), rate=1000)
    arrivals = table(timestamp=1.7e9 + np.arange(400) // 2 / 100, a=NOISE)
    with pytest.raises(ValueError, match=r"at about 200.* give the rate"):
        signal(tmp_path, arrivals)
    assert_allclose(signal(tmp_path, arrivals, rate=200).signal[:, 0], NOISE, rtol=1e-6)


def test_a_time_column_for_each_channel(tmp_path):
    rows = [f"{n / 1e3},{x},{n / 250},1,{n / 1e3},{-x}" for n, x in enumerate(NOISE[:100])]
    rows += [f"{n / 1e3},{NOISE[n]},,,{n / 1e3},{-NOISE[n]}" for n in range(100, 400)]
    text = "\n".join(["X[s],EMG 1 (uV),X[s],ACC (g),X[s],EMG 2 (uV)", *rows])
    assert_allclose(signal(tmp_path, text).signal, np.c_[NOISE, -NOISE], rtol=1e-6)
    assert signal(tmp_path, text, stream="250 Hz").samples == 100


def test_labcharts_blocks_and_comments(tmp_path):
    titles = "Interval=\t0.01 s\nChannelTitle=\ta\tb\nRange=\t10.000 V\t2.0 mV\n"
    rows = [f"{n / 100}\t{x}\t1" + "\t#* fist" * (n == 50) for n, x in enumerate(NOISE)]
    (tmp_path / "a.txt").write_text((titles + "\n".join(rows) + "\n") * 2)
    _, second = nerve.read_folder(tmp_path, trigger="comments")
    assert (second.rate, second.stretches) == (100, [(50, 400, "fist")])
    assert_allclose(second.signal, np.c_[NOISE * 1e6, np.full(400, 1e3)], rtol=1e-6)


def test_workbooks(tmp_path):
    for name, text in {"a": SIGNAL.replace("0.5,", "1.2345678e-8,"), "b_events": EVENTS}.items():
        book = openpyxl.Workbook()
        book.active.append(["Notes on\nthe day"])
        sheet = book.create_sheet()
        for row in [["Rat 4"], [], *(line.split(",") for line in text.splitlines())]:
            sheet.append(
                [float(cell) if cell[-1].isdigit() and " " not in cell else cell for cell in row]
            )
        book.save(tmp_path / f"{name}.xlsx")
    assert_allclose(
        nerve.read(tmp_path / "a.xlsx").signal, [[1.2345678e-5, -1], [1250, 20], [-750, 3]]
    )
    assert nerve.read(write_npy(tmp_path / "b.npy"), rate=1000).stretches[1] == (300, 500, "pinch")


@pytest.mark.parametrize("seed", range(6))
def test_any_span_of_a_table_in_many_blocks_is_what_was_written(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables, "_BLOCK_BYTES", 700)
    random, values = np.random.default_rng(seed), np.c_[NOISE, NOISE[::-1]]
    separator, newline = ",;\t "[seed % 4], ["\n", "\r\n", "\r"][seed % 3]
    lines = table(t=np.arange(400) / 1000, a=values[:, 0], b=values[:, 1]).replace(",", separator)
    text = "".join(line + newline * random.choice([1, 1, 1, 3]) for line in lines.splitlines())
    recording = signal(tmp_path, text)
    for start, stop in np.sort(random.integers(0, 401, (10, 2))):
        assert_allclose(recording.source(start, stop), values[start:stop], rtol=1e-6)
    with pytest.raises(ValueError, match="not evenly spaced"):
        signal(tmp_path, text.replace(f"{newline}0.2{separator}", f"{newline}0.25{separator}"))
