import pytest


@pytest.fixture
def unrendered(monkeypatch):
    """Figures are built but not drawn, which is most of the time of a tiny study."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
