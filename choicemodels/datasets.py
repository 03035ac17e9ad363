"""Example data sets that ship with the library."""

import textwrap
import tomllib
from importlib.resources import files
from typing import Any

import pandas as pd

__all__ = ["describe", "load", "names"]

_PACKAGE = "choicemodels_datasets"


def names() -> list[str]:
    """List the bundled data sets.

    Returns
    -------
    list of str
        The names that `load` and `describe` accept.
    """
    return list(_credits()["datasets"])


def load(name: str) -> pd.DataFrame:
    """Read a bundled data set.

    Parameters
    ----------
    name : str
        One of `names`.

    Returns
    -------
    DataFrame
        A fresh copy, safe to modify.

    Raises
    ------
    ValueError
        If no data set has that name.
    """
    _check_name(name)
    with files(_PACKAGE).joinpath(f"{name}.csv").open("rb") as file:
        return pd.read_csv(file)


def describe(name: str) -> str:
    """Describe a bundled data set.

    Parameters
    ----------
    name : str
        One of `names`.

    Returns
    -------
    str
        What the data are, their source, their columns and their terms of use.

    Raises
    ------
    ValueError
        If no data set has that name.
    """
    _check_name(name)
    entry = _credits()["datasets"][name]
    width = max(map(len, entry["columns"]))
    columns = [f"  {column:<{width}}  {meaning}" for column, meaning in entry["columns"].items()]
    paragraphs = [
        _wrap(f"{name}: {entry['about']}"),
        _wrap(f"Source: {entry['source']}"),
        "\n".join(["Columns:", *columns]),
        *_terms(entry["package"]),
    ]
    return "\n\n".join(paragraphs)


def _terms(package: str) -> list[str]:
    """Return the paragraphs that state the terms of data taken from `package`."""
    credits = _credits()
    origin = credits["packages"][package]
    if "licence" not in origin:
        return [_wrap(f"Terms: {origin['terms']}")]
    terms = (
        f"Terms: Taken from the {package} package, which is distributed under the "
        f"{origin['licence']} licence below. Its authors did not collect these data, and it "
        "states no terms from those who did. Cite the source."
    )
    return [_wrap(terms), origin["copyright"], credits["licences"][origin["licence"]]]


def _wrap(text: str) -> str:
    return textwrap.fill(text, width=80)


def _credits() -> dict[str, Any]:
    return tomllib.loads(files(_PACKAGE).joinpath("credits.toml").read_text(encoding="utf-8"))


def _check_name(name: str) -> None:
    if name not in names():
        raise ValueError(f"There is no data set named {name!r}. Choose from: {', '.join(names())}.")
