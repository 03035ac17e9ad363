"""Text as people and spreadsheets save it gives the clean fit, or an error that names the cause."""

import io

import pandas as pd
import pytest

import choicemodels as cm
from tests import zoo

SPEC = zoo.BY_NAME["ConditionalLogit"]
TEXT = SPEC.data()[["case", "alt", "y", "time", "cost", "kind"]].to_csv(index=False)
HEADER = TEXT.splitlines()[0]


@pytest.mark.parametrize(
    "text",
    [TEXT.replace("\n", "\r\n"), "\ufeff" + TEXT, TEXT + ",,,,,\n\n", TEXT.replace("\n", ",\n")],
    ids=["crlf", "bom", "empty rows", "trailing commas"],
)
def test_harmless_differences(text):
    zoo.assert_same_fit(SPEC.fit(pd.read_csv(io.BytesIO(text.encode()))), SPEC.fitted)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace(",", ";"), "sep=';'"),
        (TEXT.replace(",", ", "), "stray spaces"),
        ("Survey,,,,,\n" + TEXT, "skiprows"),
        (TEXT + HEADER + "\n", "header is repeated"),
        *(
            (TEXT.replace("old", odd, 1), "differ only by")
            for odd in ["old.", "ｏｌｄ", "<b>old</b>", "old\u200b"]
        ),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_causes_are_named(text, message):
    with pytest.raises(cm.DataError, match=message):
        SPEC.make(pd.read_csv(io.StringIO(text)))


def test_labels_that_really_differ_are_kept():
    data = SPEC.data().replace({"kind": {"new": "A", "old": "A*", "used": "A-"}})
    assert SPEC.fit(data).llf == pytest.approx(SPEC.fitted.llf)
