import numpy as np
import openpyxl
import pytest

import mecore
from made_up import noise, write_csv, write_frames, write_video

CLEAN = """path,subject,label,onset,offset
ü/a,01,happy,2,5
ü/b,02,sad,1,4
ü/c,02,happy,1,6
ü/a,01,sad,1,3
"""


@pytest.fixture
def root(tmp_path):
    for seed, name in enumerate("abc"):
        write_frames(tmp_path / "ü" / name, noise(6, seed=seed))
    return tmp_path


def load(root, text, **options):
    (root / "clips.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return mecore.load_dataset(root, **options)


def check_clean(data):
    assert data.labels.tolist() == ["happy", "sad", "happy", "sad"]
    assert data.subjects.tolist() == ["01", "02", "02", "01"]
    np.testing.assert_array_equal(data[0], noise(6)[1:5])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\nMy study, 2024\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("path,subject,label,onset", " Path,SUBJECT,Label ,Onset Frame"),
        CLEAN.replace("02,happy", "02, HAPPY "),
        CLEAN.replace(",2,5", ",2.0,5.00"),
        CLEAN.replace(",2,5", ",\uff12,5").replace("02,happy", "02,happy."),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("ü", "u\u0308"),
        CLEAN.replace("\n", ",note\n"),
    ],
)
def test_tables_as_people_save_them(root, text):
    check_clean(load(root, text))


def test_a_workbook(root):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet("clips")
    for row in (line.split(",") for line in CLEAN.splitlines()):
        sheet.append(
            [None, *row[:3], *(float(cell) if cell.isdigit() else cell for cell in row[3:])]
        )
    book.save(root / "study.xlsx")
    check_clean(mecore.load_dataset(root / "study.xlsx"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "./ü/b,03,sad,1,4", "row 6.*listed twice.*row 3"),
        (CLEAN.replace("subject", "who"), "lacks subject"),
        (CLEAN.replace("02,sad", ",sad"), "row 3: the subject is empty"),
        (CLEAN.replace(",2,5", ",2.5,5"), "'2.5', is not a frame number"),
        (CLEAN.replace(",2,5", ",1.000,5"), "not a frame number"),
        (CLEAN.replace(",2,5", ",5,2"), "offset lies before the onset"),
        (CLEAN.replace("offset", "label"), "two label columns"),
        (CLEAN + "ü/b,03,sad,2,4,9", "more cells"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.splitlines()[0], "no rows"),
    ],
)
def test_doubtful_tables_name_the_cause(root, text, message):
    with pytest.raises(ValueError, match=message):
        load(root, text)


def test_one_person_in_two_spellings_is_one_subject(root):
    data = load(root, CLEAN.replace("01,happy", "Ann,happy").replace("01,sad", "ann ,sad"))
    assert len(set(data.subjects)) == 2


def test_classes(root):
    assert (
        load(root, CLEAN, classes={"HAPPY": "good", "sad": "bad"}).labels.tolist()
        == ["good", "bad"] * 2
    )
    data = load(root, CLEAN, classes=["sad"])
    assert len(data) == len(data.left_out) == 2
    with pytest.raises(ValueError, match="happy, sad"):
        load(root, CLEAN, classes=["glad"])


def test_labels_that_differ_only_in_case_can_keep_classes_of_their_own():
    data = mecore.Dataset.from_clips([noise()] * 3, ["A", "a", "B"])
    renamed = data.with_classes({"A": "open", "a": "narrow", "b": "closed"})
    assert renamed.labels.tolist() == ["open", "narrow", "closed"]


def test_missing_frames_and_an_impossible_apex_are_recorded(root):
    (root / "ü/a/img3.png").unlink()
    write_csv(
        root / "clips.csv",
        [["path", "subject", "label", "apex"], ["ü/a", 1, "x", 9], ["ü/b", 2, "y", 6]],
    )
    data = mecore.load_dataset(root)
    assert [clip.apex for clip in data.clips] == [None, 6]
    assert [note.text.split(";")[0] for note in data.repairs] == [
        "1 of the frames 1 to 6 are missing: 3",
        "the apex, 9, cannot be right",
    ]


def test_folders(tmp_path):
    write_frames(tmp_path / "s10/happy/one", noise())
    write_video(tmp_path / "s9/sad/two.avi", noise(7))
    (tmp_path / "s9/sad/._two.avi").write_text("litter")
    data = mecore.load_dataset(tmp_path)
    assert data.ids.tolist() == ["s9/sad/two.avi", "s10/happy/one"]
    assert [len(clip) for clip in data] == [7, 5]
    write_frames(tmp_path / "s9/unlabelled", noise())
    with pytest.raises(ValueError, match="unlabelled lacks a subject or a label"):
        mecore.load_dataset(tmp_path)


def test_bit_depth_is_settled_once_for_a_dataset(tmp_path):
    for name, level in (("dark", 800), ("bright", 4000)):
        write_frames(tmp_path / name / "x/clip", np.full((3, 8, 8), level, np.uint16))
    assert [clip.max() for clip in mecore.load_dataset(tmp_path)] == [249, 50]
    assert mecore.load_dataset(tmp_path, value_range=(0, 8000))[0].max() == 128
    loaded = mecore.load_dataset(tmp_path)
    assert mecore.load_dataset([loaded], value_range=(0, 8000))[0].max() == 128
