import shutil
from pathlib import Path

import pytest

import fourfold

HEART = Path(__file__).parents[2] / "examples/heart"
QUESTION = """[questions.near-certain]
target = "num"
quantifier = "confidence >= 0.9 and base >= 70"
best = 3
"""


@pytest.fixture(scope="session")
def small_heart_site(tmp_path_factory):
    """The heart example's four hospitals, with a few findings each. Tests only read it."""
    folder = shutil.copytree(HEART, tmp_path_factory.mktemp("small-heart") / "study")
    settings = (folder / "study.toml").read_text("utf-8").partition("[questions.")[0]
    (folder / "study.toml").write_text(settings + QUESTION, "utf-8")
    (folder / "knowledge.txt").write_text("age ++ trestbps\n", "utf-8")
    return fourfold.run(folder, folder.parent / "site").parent
