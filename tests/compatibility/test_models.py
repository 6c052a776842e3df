"""A model as the API has served it."""

from pathlib import Path

from hushbeat_schemas.models import Model


def test_a_model_of_format_1_opens_and_is_written_alike():
    text = (Path(__file__).parent / "model-1/model.json").read_text(encoding="utf-8")
    model = Model.parse(text)
    assert (model.fingerprint, model.question, model.round) == ("0123456789abcdef", "high", 96)
    assert model.weights == (-1.25, 0.03125, 4.5e-07)
    assert f"{model.text}\n" == text
