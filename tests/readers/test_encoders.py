import zipfile

import onnx
import pytest
import torch
import transformers
from readers.helpers import Pictures, assert_close, cartpole, observations, pendulum, proved
from torch import nn
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from regret._agent.purity import is_pure
from regret._base.errors import InputError
from regret._readers import list_cuts, load
from regret._readers.backbone import as_frames

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")


def save_export(model, path, **options):
    torch.export.save(torch.export.export(model, (torch.zeros(2, 4),), **options), path)


def save_dynamic_export(model, path):
    save_export(model, path, dynamic_shapes=({0: torch.export.Dim("batch")},))


def save_torchscript(model, path):
    torch.jit.script(model).save(path)


def save_onnx(model, path):
    """The graph of a model whose batch statistics are still those of no change."""
    graph = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 17]>'
        "linear (float[1, 4] x) => (float[1, 6] z) { z = Gemm<transB = 1>(x, weight, bias) }"
    )
    for name, weight in model[0].state_dict().items():
        graph.graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), name))
    onnx.save(graph, path)


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (save_export, "encoder.pt2"),
        (save_dynamic_export, "encoder.pt2"),
        (save_torchscript, "encoder.pt"),
        (save_onnx, "encoder.onnx"),
    ],
)
def test_exported_encoders_take_any_batch_and_travel_without_their_file(save, name, tmp_path):
    model, path = nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6)).eval(), tmp_path / name
    save(model, path)
    assert [cut.width for cut in list_cuts(path, make_env=cartpole)] == [6]
    with pytest.raises(InputError, match=r"shape \(3,\)"):
        proved(path, pendulum)
    agent = proved(path, cartpole, encoder_only=True)
    path.write_bytes(path.read_bytes()[:100])
    for count in (1, 5):
        assert_close(agent(observations(cartpole, count)), model(observations(cartpole, count)))
    with pytest.raises(InputError, match="cut short"):
        load(path)


def test_onnx_weights_come_from_beside_the_model(tmp_path, monkeypatch):
    models, seen = {name: nn.Sequential(nn.Linear(4, 6)) for name in "ab"}, observations(cartpole)
    for name, model in models.items():
        (tmp_path / name).mkdir()
        save_onnx(model, path := tmp_path / name / "encoder.onnx")
        outside = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
        onnx.save(onnx.load(path), path, **outside)
    monkeypatch.chdir(tmp_path / "a")
    assert_close(proved(path, cartpole)(seen), models["b"](seen))
    path.with_name("data").unlink()
    with pytest.raises(InputError, match="external data"):
        load(path)


def test_live_scripted_modules_can_be_pickled():
    model, seen = nn.Linear(4, 6), observations(cartpole)
    assert_close(proved(torch.jit.script(model), cartpole)(seen), model(seen))


def test_an_export_in_training_mode_is_refused(tmp_path):
    save_export(nn.BatchNorm1d(4), tmp_path / "encoder.pt2")
    with pytest.raises(InputError, match=r"model\.eval"):
        load(tmp_path / "encoder.pt2")


@pytest.mark.parametrize(
    ("shape", "frames"),
    [
        ((9, 8), 1),
        ((9, 8, 3), 1),
        ((3, 9, 8), 1),
        ((4, 9, 8), 4),
        ((9, 8, 6), 2),
        ((2, 9, 8, 3), 2),
    ],
)
def test_every_image_layout_becomes_rgb_frames(shape, frames):
    assert as_frames(torch.zeros(5, *shape)).shape == (5, frames, 3, 9, 8)


def test_a_local_classifier_gives_its_class_token_and_not_a_random_pooler(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 8}
    config = transformers.ViTConfig(num_hidden_layers=2, num_attention_heads=1, **sizes)
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    seen = observations(Pictures)
    pixels = processor(list(seen.byte().numpy()), return_tensors="pt")
    assert_close(proved(tmp_path, Pictures)(seen), model.vit(**pixels).last_hidden_state[:, 0])
    first, *_, last = list_cuts(tmp_path)
    assert (first.width, last.width) == (40, 8)
    assert proved(tmp_path, Pictures, cut=first.name)(seen.repeat(4, 1, 1, 1)).shape == (20, 40)
    with pytest.raises(InputError, match="needs images"):
        proved(tmp_path, cartpole)


@pytest.mark.parametrize("name", ["ViTMAE", "IJepa"])
def test_self_supervised_backbones_see_and_use_every_patch(name, tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 8}
    config = getattr(transformers, f"{name}Config")(
        num_hidden_layers=1, num_attention_heads=1, **sizes
    )
    model = getattr(transformers, f"{name}Model")(config).eval()
    processor = transformers.ViTImageProcessorPil(size={"height": 16, "width": 16})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    seen, config.mask_ratio = observations(Pictures), 0.0
    tokens = model(**processor(list(seen.byte().numpy()), return_tensors="pt")).last_hidden_state
    agent = proved(tmp_path, Pictures)
    assert_close(agent(seen), tokens[:, 0] if name == "ViTMAE" else tokens.mean(1))
    assert is_pure(agent, seen)


def test_dinov2_sees_what_its_own_processor_shows_it():
    name = "facebook/dinov2-small"
    try:
        model = transformers.AutoModel.from_pretrained(name)
        processor = AutoImageProcessor.from_pretrained(name)
    except OSError:
        pytest.skip("The Hugging Face hub cannot be reached.")
    seen = observations(Pictures, 1)
    expected = model(**processor(list(seen.byte().numpy()), return_tensors="pt")).pooler_output
    assert_close(proved(f"hf:{name}", Pictures, encoder_only=True)(seen), expected)


def test_an_export_with_a_part_that_is_not_known_is_not_trusted(tmp_path):
    save_export(nn.Linear(4, 6), path := tmp_path / "encoder.pt2")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("encoder/data/weights/renamed", b"")
    with pytest.raises(InputError, match=r"weights/renamed.*--trust-pickle"):
        load(path)


def test_patch_features_are_stacked_and_each_frame_is_encoded_once(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 8}
    config = transformers.ViTConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
    transformers.ViTModel(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil().save_pretrained(tmp_path)
    name, seen = f"hf:{tmp_path}:features=patches,size=24", observations(Pictures)[:3]
    each = proved(name, Pictures)(seen)
    assert each.shape == (3, 3 * 3 * 32)
    assert not torch.allclose(proved(f"{name},trained=false", Pictures)(seen), each)

    stacked, rows = proved(f"{name},stack=2", Pictures).recognition, []
    model = stacked.encoder.encoder.inner.backbone
    model.register_forward_hook(lambda *call: rows.append(len(call[-1].last_hidden_state)))
    state = stacked.initial_state(1)
    for now, before in enumerate([0, 0, 1]):
        features, state = stacked.step(seen[None, [before, now]], state)
        assert_close(features[0], each[[before, now]].flatten())
    assert rows == [1, 1, 1]
    with pytest.raises(InputError, match="Did you mean stack"):
        load(f"{name},stak=2")
