import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from made_up import demo, portrait_clip, write_csv, write_dataset, write_video
from mecore.cli import main

QUICK = ["--method", "lbp-top", "--set", "size=32", "--set", "radius=1,1,1", "--set", "crop=none"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("clips"), demo(3, 1))


@pytest.fixture
def run(capsys):
    def call(*words, status=0):
        assert main([str(word) for word in words]) == status
        return capsys.readouterr()

    return call


def test_the_demo_says_that_it_is_synthetic():
    done = subprocess.run(
        [sys.executable, "-m", "mecore.bench", *QUICK], capture_output=True, text=True, check=True
    )
    assert all(words in done.stdout for words in ("LOSO", "lbp-top", "majority class", "synthetic"))
    assert "features" in done.stderr and "features" not in done.stdout


def test_bench(run, root):
    out = run(
        "bench",
        root,
        *QUICK,
        "--sweep",
        "grid=2,1x2x2",
        "--tune",
        "C=1,10",
        "--leak",
        "--classes",
        "smile=up,frown=down",
    ).out
    assert "6 clips of 3 subjects in 2 classes" in out
    assert "lbp-top (grid=1+2+2) (subjects mixed)" in out and "both sides" in out


def test_inspect(run, root):
    out = run("inspect", root, "--classes", "smile,frown").out
    assert "Left out: 6" in out and "Missing or unreadable: none" in out
    assert ["all", "3", "3", "6"] in [line.split() for line in out.splitlines()]


def test_extract_train_predict_and_the_cache(run, root, tmp_path):
    run("extract", root, *QUICK, "--out", tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz") as arrays:
        assert arrays["X"].shape == (12, 64 * 177)
    assert "--overwrite" in run("train", root, "--out", tmp_path / "x.npz", status=1).err
    run("train", root, *QUICK, "--set", "C=100", "--out", tmp_path / "m.mecore")
    (answer,) = json.loads(
        run("predict", tmp_path / "m.mecore", root / "s01/smile/1", "--json").out
    )
    assert answer["label"] == "smile" and sum(answer["probabilities"].values()) == pytest.approx(1)
    assert "12 entries" in run("cache").out and " 0 entries" in run("cache", "--clear").out


def test_spot(run, tmp_path):
    clip = portrait_clip("smile", 0, 11)
    video = write_video(tmp_path / "v.avi", [*[clip[0]] * 20, *clip, *[clip[-1]] * 20])
    truth = write_csv(tmp_path / "truth.csv", [["Onset", "Offset"], [21, 31]])
    answer = json.loads(
        run("spot", video, "--json", "--truth", truth, "--plot", tmp_path / "t.png").out
    )
    assert answer["score"]["f1"] == 1 and (tmp_path / "t.png").stat().st_size > 1000
    assert run("spot", video, "--csv").out.splitlines()[0].startswith("start,apex,end")
    assert "person to review" in run("spot", video).out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["bench", "nowhere"], "nowhere: no such file"),
        (["bench", "--method", "lbp"], "method must be one of"),
        (["bench", *QUICK, "--set", "C=-1"], "C must be above 0"),
        (["bench", *QUICK, "--protocol", "holdout"], "protocol must be one of"),
        (["extract", ".", "--out", "x.doc"], "ending"),
        (["train", ".", "--out", "no/where.mecore"], "does not exist"),
        (["predict", __file__, "x.mp4"], "not a mecore model"),
        (["spot", "nothing.mp4"], "nothing.mp4: no such file"),
    ],
)
def test_a_mistake_gets_one_message(run, words, message):
    out, err = run(*words, status=1)
    assert out == "" and message in err.splitlines()[-1]


def test_an_interrupt_keeps_finished_features(root, cache_folder):
    words = ["bench", root, "--method", "gabor", "--set", "size=512", "--permutations", "9999"]
    with subprocess.Popen(
        [sys.executable, "-m", "mecore", *words], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not list(cache_folder.glob("*.features")):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1] and process.returncode == 130
    assert list(cache_folder.glob("*.features"))
