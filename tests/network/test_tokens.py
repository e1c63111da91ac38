import itertools
import json

import numpy as np
import pytest
from PIL import Image as Picture
from scenes import photo, write_photos

from unburst import Localizer, running
from unburst.datasets import Descriptors
from unburst.datasets.reading import Reading
from unburst.features import Scale
from unburst.features.network import ImageTokens, Network, VideoTokens
from unburst.features.network.pretrained import spans
from unburst.features.pair import interleaved
from unburst.media.base import Media
from unburst.media.image import Image
from unburst.media.video import Video

NETWORK = Network("a/b", None, "", (), 14, 8, 8)


def in_memory(pixels):
    return Image.from_chunks("picture", [pixels], Reading())


@pytest.mark.parametrize("length", [2, 4, 5, 36, 37, 68, 69, 100, 285])
def test_tiles_give_each_token_once_and_with_context(length):
    tiles = [np.arange(length)[seen] for seen, _ in spans(length)]
    kept = [tile[span.kept] for tile, span in zip(tiles, spans(length), strict=True)]
    assert np.concatenate(kept).tolist() == list(range(length))
    assert len({len(tile) for tile in tiles}) == 1
    assert len(tiles[0]) <= 36
    for tile, its in zip(tiles, kept, strict=True):
        assert tile[0] <= max(its[0] - 2, 0)
        assert tile[-1] >= min(its[-1] + 2, length - 1)


def test_resolution_and_frame_rate_follow_from_the_annotations():
    photos = [Media(name="", size=(1600, 900))]
    zooms = [
        ImageTokens(NETWORK).adapted(photos, scale).zoom
        for scale in (None, Scale(0, 0.4, True), Scale(0, 0.05, True), Scale(0, 21, False))
    ]
    assert zooms == [224, 336, 861, 2]
    assert ImageTokens(NETWORK).adapted(photos, Scale(0, 0.048, True)).zoom == 861
    clips = [Media(name="", size=(320, 240), end=6.0, rate=25.0)]
    steps = [VideoTokens(NETWORK).adapted(clips, s).step for s in (None, Scale(0.75), Scale(0.01))]
    assert steps == pytest.approx([2, 0.5, 0.04], rel=0.2)


def test_merged_streams_are_in_order_and_none_runs_ahead():
    rng, pulled = np.random.default_rng(0), {}

    def stream(name, times, size):
        for n in range(0, len(times), size):
            its = times[n : n + size, None]
            pulled[name] = its[0, 0]
            yield Descriptors({name: its}, its, "t")

    a, b, out = np.sort(rng.integers(100, size=90)) * 1.0, np.arange(0, 120, 0.5), []
    for found in interleaved([stream("a", a, 7), stream("b", b, 4)], "t"):
        out.append(found)
        assert pulled["b"] <= found.reached + 2
    assert np.concatenate([each.positions[:, 0] for each in out]).tolist() == sorted([*a, *b])
    assert np.vstack([f.values for f in out if "a" in f.channels])[:, 0].tolist() == a.tolist()
    for before, after in itertools.pairwise(out):
        assert before.reached <= after.positions.min(initial=np.inf)


@pytest.mark.parametrize("zoom", [224, 700])
def test_tokens_lie_where_their_patches_do(tiny, zoom):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[50:100, 200:280] = 255, 0, 0
    tokens = ImageTokens(Network.open(tiny), zoom, summary=False, finer=2)
    [found] = tokens.extract(in_memory(pixels))
    change = np.linalg.norm(found.values - np.median(found.values, axis=0), axis=1)
    red = found.positions[change > 0.6 * change.max()]
    assert len(found.positions) == tokens.count(in_memory(pixels))
    box = [*red.min(axis=0), *red.max(axis=0)]
    assert box == pytest.approx([200, 50, 280, 100], abs=14 * 245 / zoom)


def test_a_video_gives_the_middle_frame_of_each_step(tiny):
    frames = np.random.default_rng(0).integers(256, size=(22, 56, 56, 3), dtype=np.uint8)
    network, video = Network.open(tiny), Video.from_chunks("v", [frames], Reading(rate=8))
    with running(jobs=2):
        batches = list(VideoTokens(network, 56, step=1.0).extract(video))
    for found, frame, span in zip(batches, frames[4::8], [(0, 1), (1, 2), (2, 2.75)], strict=True):
        [still] = ImageTokens(network, 56).extract(in_memory(frame))
        order = np.lexsort(found.positions[:, :2].T)
        np.testing.assert_array_equal(found.values[order], still.values)
        assert np.histogram(found.on("t"), 2, span)[0].tolist() == pytest.approx([8, 8], abs=1)


def test_cached_tokens_are_the_same_and_need_no_forward_pass(tiny, tmp_path, monkeypatch):
    Picture.fromarray(photo(0)[0]).save(path := tmp_path / "a.png")
    tokens, image = ImageTokens(Network.open(tiny)), Image.from_file(path, Reading())
    [fresh] = tokens.extract(image)
    monkeypatch.delattr(Network, "run")
    np.testing.assert_array_equal(next(tokens.extract(image)).values, fresh.values)


@pytest.mark.parametrize(
    ("name", "stride", "widths"),
    [("facebook/dinov2-small", 14, (384, 384)), ("microsoft/resnet-50", 16, (1024, 2048))],
)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_real_tokens_are_those_of_transformers(
    transformers, name, stride, widths, bfloat16, monkeypatch
):
    import torch

    monkeypatch.setattr("unburst.features.network.forward.HAS_BFLOAT16", bfloat16)

    network, pixels = (
        Network.open(name),
        np.dstack([photo(n, size=(224, 224))[0] for n in range(3)]),
    )
    assert (network.stride, network.width, network.summary_width) == (stride, *widths)
    assert network.colors == (0.485, 0.456, 0.406, 0.229, 0.224, 0.225)
    [found] = ImageTokens(network).extract(in_memory(pixels))
    x = torch.tensor((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        model = transformers.AutoModel.from_pretrained(network.folder)
        out = model(x.permute(2, 0, 1)[None], output_hidden_states=True)
    patches = out.last_hidden_state[0, 1:] if stride == 14 else out.hidden_states[3][0].flatten(1).T
    for channel, expected in (
        ("patch tokens", patches),
        ("class token", out.pooler_output.ravel()),
    ):
        wanted = np.broadcast_to(expected.numpy(), found.channels[channel].shape)
        error = np.linalg.norm(found.channels[channel] - wanted) / np.linalg.norm(wanted)
        assert error < (0.06 if bfloat16 else 0.001)


def tiny_with_processor(transformers, kind):
    if kind == "siglip":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        config = transformers.SiglipVisionConfig(**sizes, num_hidden_layers=1, image_size=64)
        return config, {"image_processor_type": "SiglipImageProcessor"}
    if kind == "mobilevit":
        sizes = {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7}
        config = transformers.MobileViTConfig(**sizes, initializer_range=0.3)
        return config, {"image_processor_type": "MobileViTImageProcessor"}
    sizes = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128}
    config = transformers.EfficientNetConfig(**sizes, initializer_range=0.3)
    colors = {"rescale_offset": True, "rescale_factor": 2 / 255, "image_std": [0.48, 0.47, 0.46]}
    return config, {"image_processor_type": "EfficientNetImageProcessor", **colors}


@pytest.mark.parametrize("file", ["preprocessor_config.json", "processor_config.json"])
@pytest.mark.parametrize("kind", ["siglip", "mobilevit", "efficientnet"])
def test_a_network_is_shown_what_its_own_processor_gives(transformers, kind, file, tmp_path):
    from torch.nn.modules.module import register_module_forward_pre_hook

    config, settings = tiny_with_processor(transformers, kind)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    nested = {"image_processor": settings} if file == "processor_config.json" else settings
    (tmp_path / file).write_text(json.dumps(nested))
    network = Network.from_settings(Network.open(tmp_path).settings())
    pixels, shown = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8), []
    network.load()
    with register_module_forward_pre_hook(lambda _, given: shown.extend(given[:1])):
        network.run([pixels], (64 // network.stride, 96 // network.stride))
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path)
    expected = processor(pixels, do_resize=False, do_center_crop=False, return_tensors="np")
    np.testing.assert_allclose(shown[0], expected["pixel_values"], atol=1e-3)


def test_a_real_network_finds_boxes_from_six_photos(transformers, tmp_path):
    train = write_photos(tmp_path / "train.csv", range(6))
    localizer = Localizer(network="facebook/dinov2-small").fit(train)
    assert localizer.score(write_photos(tmp_path / "test.csv", range(6, 9))) > 0.9
