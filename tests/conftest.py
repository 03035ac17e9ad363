import matplotlib
import pytest

from tests import zoo

matplotlib.use("Agg")


@pytest.fixture(params=zoo.SPECS, ids=lambda spec: spec.name)
def spec(request):
    """Each model in turn."""
    return request.param


@pytest.fixture(params=[s for s in zoo.SPECS if s.layout == "long"], ids=lambda spec: spec.name)
def long_spec(request):
    """Each model that reads a row for every case and alternative."""
    return request.param
