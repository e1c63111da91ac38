import importlib.util
import os

import pytest


@pytest.fixture(scope="session")
def transformers(tmp_path_factory):
    """Where networks' folders lie is noted in a folder of the tests' own."""
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        (pytest.fail if os.environ.get("UNBURST_NEURAL") else pytest.skip)("no extra neural")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield importlib.import_module("transformers")


@pytest.fixture(scope="session")
def save_tiny(transformers):
    """Saves a vision transformer with random weights, whose tokens show colors and patterns."""

    def save(folder, seed=0):
        transformers.set_seed(seed)
        sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.Dinov2Config(**sizes, image_size=56, patch_size=14)
        transformers.Dinov2Model(config).save_pretrained(folder)
        processor = '{"image_processor_type": "ViTImageProcessor"}'
        (folder / "preprocessor_config.json").write_text(processor)
        return folder

    return save


@pytest.fixture(scope="session")
def tiny(save_tiny, tmp_path_factory):
    return save_tiny(tmp_path_factory.mktemp("private") / "tiny")
