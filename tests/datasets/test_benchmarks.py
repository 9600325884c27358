"""Made-up trees with the downloads' names and quirks."""

from collections import Counter
from itertools import count

import openpyxl
import pytest
import xlwt

import mecore
from made_up import noise, write_csv, write_frames, write_video

SEEDS = count(1)  # no two clips may share frames
TINY = noise(3, 16, 16)
CASME2_HEADER = [
    "Subject",
    "Filename",
    "",
    "OnsetFrame",
    "ApexFrame",
    "OffsetFrame",
    "",
    "Action Units",
    "Estimated Emotion",
]
SAMM_HEADER = [
    "Subject",
    "Filename",
    "Inducement Code",
    "Onset Frame",
    "Apex Frame",
    "Offset Frame",
    "Estimated Emotion",
    "Objective Classes",
]


def frames(folder, name, numbers):
    for number, frame in zip(numbers, noise(3, 16, 16, next(SEEDS)), strict=True):
        write_frames(folder, [frame], name, number)


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet("Sheet2")
    book.save(path)


def casme2(root, clips, version="20140508", tree="Cropped/Cropped", name="reg_img{}.jpg"):
    for subject, clip, onset, _, offset, _ in clips:
        frames(root / tree / f"sub{subject:02}" / clip, name, (onset, onset + 1, offset))
    rows = [
        [f"{s:02}", clip, None, a, b, c, None, "4+L10", label] for s, clip, a, b, c, label in clips
    ]
    workbook(root / f"CASME2-coding-{version}.xlsx", [CASME2_HEADER, *rows])


def samm(root, clips):
    for clip, onset, _, offset, _, _ in clips:
        frames(root / "SAMM" / clip[:3] / clip, clip[:3] + "_{:04}.jpg", (onset, onset + 1, offset))
    rows = [[clip[:3], clip, 1, *rest] for clip, *rest in clips]
    workbook(
        root / "SAMM_Micro_FACS_Codes_v2.xlsx",
        [["SAMM"], *[["Please cite", "Subject"]] * 12, SAMM_HEADER, *rows],
    )


def smic(root, clips, camera="HS"):
    for subject, label, index in clips:
        tag = {"negative": "ne", "positive": "po", "surprise": "sur"}[label]
        folder = (
            root
            / "SMIC_all_cropped"
            / camera
            / f"s{subject}/micro/{label}/s{subject}_{tag}_{index:02}"
        )
        frames(folder, "reg_image{}.bmp", (99999, 100000, 100001))


def repairs(data, words):
    return {note.id for note in data.repairs if words in note.text}


CASME2 = [
    (1, "EP02_01f", 46, 59, 86, "happiness"),
    (2, "EP02_01f", 46, 59, 86, "others"),
    (4, "EP12_01f", 261, "/", 321, "disgust"),
    (5, "EP09_05f", 69, 69, 123, "disgust"),
    (5, "EP16_04f", 141, 181, 181, "Repression"),
    (16, "EP01_08", 73, 94, 110, "others"),
    (24, "EP07_01", 1, 5, 9, "sadness"),
]


def test_casme2(tmp_path):
    casme2(tmp_path, CASME2)
    (tmp_path / "~$CASME2-coding-20140508.xlsx").write_text("lock")
    (tmp_path / "Cropped/Cropped/sub16/EP01_08/reg_img110.jpg").rename(
        tmp_path / "Cropped/Cropped/sub16/EP01_08/reg_img99.jpg"
    )
    data = mecore.load_dataset(tmp_path)
    assert (data.kind, len(data), len(data[0])) == ("casme2", 6, 3)
    assert [clip.apex for clip in data.clips] == [59, 59, None, None, None, 94]
    assert repairs(data, "apex") == {"sub04/EP12_01f", "sub05/EP09_05f", "sub05/EP16_04f"}
    assert data.clips[5].offset == 99 and "sub16/EP01_08" in repairs(data, "100-110")
    assert [note.id for note in data.left_out] == ["sub24/EP07_01"]
    assert "others has 2 clips, not 99" in data.remarks[-1]
    assert len(mecore.load_dataset(tmp_path / "Cropped", classes="all")) == 7
    assert Counter(mecore.load_dataset(tmp_path, classes=3).labels) == {
        "negative": 3,
        "positive": 1,
    }


def test_casme2_versions_and_variants(tmp_path):
    casme2(tmp_path, CASME2)
    casme2(
        tmp_path,
        [*CASME2[:-1], (24, "EP07_01", 1, 5, 9, "surprise")],
        "20190701",
        "CASME2_RAW/CASME2-RAW",
        "img{}.jpg",
    )
    write_frames(tmp_path / "CASME2_RAW/CASME2-RAW/sub01/EP02_01f", TINY, "img{}.jpg")
    assert len(mecore.load_dataset(tmp_path)) == 7
    assert len(mecore.load_dataset(tmp_path / "CASME2-coding-20140508.xlsx")) == 6
    assert mecore.load_dataset(tmp_path).entries[0].cropped
    raw = mecore.load_dataset(tmp_path, variant="raw")
    assert not raw.entries[0].cropped and len(raw[0]) == 3


def test_samm(tmp_path):
    clips = [
        ("006_1_2", 9998, 10000, 10009, "Anger", 3),
        ("028_4_1", 1071, 1143, 1134, "Other", 7),
        ("032_3_1", 4896, 1930, 4970, "Contempt", 1),
        ("032_3_2", 5126, 5127, 5207, "Fear", 5),
    ]
    samm(tmp_path, clips)
    data = mecore.load_dataset(tmp_path)
    assert data.subjects.tolist() == ["006", "028", "032"]
    assert [clip.apex for clip in mecore.load_dataset(tmp_path, classes="all").clips] == [
        10000,
        None,
        None,
        5127,
    ]
    assert mecore.load_dataset(tmp_path, classes="elcbp").labels.tolist() == [
        "anger",
        "happiness",
        "sadness",
    ]


def test_casme(tmp_path):
    rows = [
        [
            "Subject",
            "Filename",
            "",
            "OnsetF",
            "ApexF1",
            "ApexF2",
            "OffsetF",
            "",
            "Onset",
            "Total",
            "AU",
            "Emotion",
        ],
        [1, "EP02_5", "", 1, 2, "\\", 3, "", 133.3, 300, 4, "tense"],
        [1, "EP02_5", "", 11, 12, "\\", 19, "", 133.3, 300, 4, "comtempt"],
        [8, "EP12_2_1", "", 26, 27, "\\", 28, "", 133.3, 300, 4, "disgust"],
    ]
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sheet1")
    for i, row in enumerate(rows):
        for j, cell in enumerate(row):
            sheet.write(i, j, cell)
    book.save(tmp_path / "CASME-coded-20190721.xls")
    write_frames(tmp_path / "CASME_A/Section A/sub01/EP02_5", noise(14), "EP02_5-{}.jpg")
    write_frames(tmp_path / "CASME_B/Section B/sub08/EP12_2_1", TINY, "EP12_2_1-{:03}.jpg", 26)
    data = mecore.load_dataset(tmp_path, classes="all")
    assert (data.kind, data.labels.tolist()) == ("casme", ["tense", "contempt", "disgust"])
    assert [len(clip) for clip in data] == [3, 4, 3]
    assert len(mecore.load_dataset(tmp_path)) == 2


def test_smic(tmp_path):
    smic(tmp_path, [(1, "negative", 1), (11, "surprise", 1), (18, "surprise", 3)])
    smic(tmp_path, [(11, "surprise", 1), (12, "negative", 2)], "VIS")
    write_frames(tmp_path / "SMIC_all_cropped/HS/s1/non_micro/s1_n1", TINY)
    for path in tmp_path.glob("*/HS/s18/*/*/*/*"):
        path.unlink()
    fast, visible = mecore.load_dataset(tmp_path), mecore.load_dataset(tmp_path, variant="vis")
    assert fast.ids.tolist() == ["s1/s1_ne_01", "s11/s11_sur_01", "s18/s18_sur_03"]
    assert (fast.clips[0].fps, visible.clips[0].fps) == (100, 25)
    assert (
        mecore.load_dataset(tmp_path / "SMIC_all_cropped/VIS").ids.tolist() == visible.ids.tolist()
    )
    assert [note.id for note in mecore.load_dataset(tmp_path, skip_bad=True).left_out] == [
        "s18/s18_sur_03"
    ]
    with pytest.raises(ValueError, match=r"share people \(smic s11"):
        mecore.evaluate(fast, "lbp-top", test=visible)


def test_annotations_that_would_not_be_read_are_refused(tmp_path):
    smic(tmp_path, [(1, "negative", 1)])
    sheet = write_csv(tmp_path / "mine.csv", [["path", "subject", "label"], ["a.mp4", "s1", "x"]])
    with pytest.raises(ValueError, match="read as smic, which has no sheet"):
        mecore.load_dataset(tmp_path, annotations=sheet)
    with pytest.raises(ValueError, match="is a table itself"):
        mecore.load_dataset(sheet, annotations=sheet)


def test_ck(tmp_path):
    for name, code in (("S005/001", 3), ("S999/003", 2), ("S010/001", None)):
        stem = name.replace("/", "_")
        write_frames(
            tmp_path / "extended-cohn-kanade-images/cohn-kanade-images" / name,
            TINY,
            stem + "_{:08}.png",
        )
        (folder := tmp_path / "Emotion_labels/Emotion" / name).mkdir(parents=True)
        if code:
            (folder / f"{stem}_00000003_emotion.txt").write_text(f"   {code:.7e}\n")
    data = mecore.load_dataset(tmp_path)
    assert (data.labels.tolist(), data.clips[0].apex) == (["disgust", "contempt"], 3)
    assert data.left_out == [("S010/001", "it has no emotion label")]
    assert len(mecore.load_dataset(tmp_path, classes=6)) == 1


def test_afew_runs_on_its_split(tmp_path):
    for split in ("Train_AFEW", "Val_AFEW"):
        for i in range(6):
            write_video(
                tmp_path / split / ["Angry", "Sad"][i % 2] / f"00515376{i}.avi",
                noise(4, seed=next(SEEDS)),
            )
        (tmp_path / split / "Train_6.xml").write_text("<x/>")
    data = mecore.load_dataset(tmp_path)
    assert (data.kind, len(data), data.subjects) == ("afew", 12, None)
    result = mecore.evaluate(data, "lbp-top", size=24, grid=2)
    assert result.protocol == "split" and all(name.startswith("validation/") for name in result.ids)
    assert mecore.Recognizer("lbp-top", size=24, grid=2).fit(data).classes_.tolist() == [
        "angry",
        "sad",
    ]
    with pytest.raises(ValueError, match="no subjects"):
        mecore.evaluate(data, "lbp-top", "loso")


def test_megc2019(tmp_path):
    counts = {"disgust": 61, "repression": 27, "happiness": 32, "surprise": 25, "others": 4}
    labels = Counter(counts).elements()
    clips = [(i % 3 + 1, f"EP{i}_01", 1, 2, 3, label) for i, label in enumerate(labels)]
    casme2(tmp_path, [*clips, *CASME2[2:4], (24, "EP07_01", 1, 5, 9, "surprise")], "20190701")
    labels = Counter(
        {"Anger": 57, "Contempt": 35, "Happiness": 26, "Surprise": 15, "Other": 3}
    ).elements()
    samm(tmp_path, [(f"00{6 + i % 2}_1_{i}", 1, 2, 3, label, 7) for i, label in enumerate(labels)])
    labels = Counter({"negative": 70, "positive": 51, "surprise": 43}).elements()
    smic(tmp_path, [(i % 2 + 1, label, i) for i, label in enumerate(labels)])
    data = mecore.load_dataset(tmp_path)
    assert Counter(data.labels) == {"negative": 250, "positive": 109, "surprise": 83}
    assert not any("differ" in remark for remark in data.remarks)
    result = mecore.evaluate(data, "lbp-sip", size=16, grid=1, tim=3, C=1)
    assert len(result.folds) == 7
    assert {name: part["clips"] for name, part in result.per_dataset.items()} == {
        "casme2": 145,
        "samm": 133,
        "smic": 164,
    }

    rows = [
        ["casme2", "sub01", "EP0_01", 1],
        ["smic", "s01", "s01_ne_00", 0],
        ["samm", 6, "006_1_0", 2],
        ["samm", 9, "009_1_1", 0],
    ]
    write_csv(tmp_path / "combined_3class_gt.csv", rows)
    listed = mecore.load_dataset(tmp_path, skip_bad=True)
    assert listed.ids.tolist() == ["casme2/sub01/EP0_01", "smic/s1/s1_ne_00", "samm/006/006_1_0"]
    assert listed.labels.tolist() == ["positive", "negative", "surprise"]
    assert listed.left_out[-1] == ("samm/009/009_1_1", "no such file or folder")
