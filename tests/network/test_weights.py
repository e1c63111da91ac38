import hashlib
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from tampering import tampered

import unburst
from unburst import Classifier, InputError, InputWarning, Localizer
from unburst.features.network import Network
from unburst.runtime import extras

COMMIT = "1" * 40


@pytest.fixture(scope="module")
def colors(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("colors"), np.random.default_rng(0)
    for channel, label in enumerate(("red", "green")):
        (folder / label).mkdir()
        for n in range(3):
            pixels = rng.integers(100, size=(30, 40, 3), dtype=np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(folder / label / f"{n}.png")
    return folder


@pytest.fixture
def hub(save_tiny, tmp_path, monkeypatch):
    """Stands in for Hugging Face, with an empty cache. It lists the requests."""
    import huggingface_hub

    requests, cache = [], tmp_path / "hub"

    def download(name, revision, allow_patterns):
        requests.append((name, revision))
        assert all(each.endswith((".json", ".safetensors")) for each in allow_patterns)
        if name != "some/net":
            raise OSError("404")
        (refs := cache / "models--some--net" / "refs").mkdir(parents=True, exist_ok=True)
        (refs / "main").write_text(COMMIT)
        return save_tiny(refs.parent / "snapshots" / COMMIT, seed=3)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
    return requests


def test_a_network_is_fetched_once_and_that_is_told(hub, colors, run, tmp_path):
    model, red = tmp_path / "m.unburst", colors / "red" / "0.png"
    status, _, err = run("train", colors, "--network", "some/net", "-o", model)
    assert (status, hub) == (0, [("some/net", None)])
    assert "Fetching the weights and settings of some/net" in err
    assert run("train", colors, "--network", "some/net", "-o", tmp_path / "again")[0] == 0
    assert ",red," in run("predict", model, red)[1]
    assert len(hub) == 1
    shutil.rmtree(tmp_path / "hub")
    assert unburst.load(model).predict([red]).tolist() == ["red"]
    assert hub[1:] == [("some/net", COMMIT)]
    with pytest.raises(InputError, match="no/net: no such folder, and it could not be fetched"):
        Network.open("no/net")


def test_colors_that_another_program_left_out_are_fetched(hub):
    (Network.open("some/net").folder / "preprocessor_config.json").unlink()
    assert Network.open("some/net").colors[3:] == (0.5, 0.5, 0.5)


def test_a_folder_may_move_and_other_weights_are_refused(hub, save_tiny, colors, told, tmp_path):
    folder, model = save_tiny(tmp_path / "secret" / "net", seed=1), tmp_path / "m.unburst"
    clone(Classifier(network=folder)).fit(colors).save(model)
    assert b"secret" not in model.read_bytes()
    assert model.stat().st_size < (folder / "model.safetensors").stat().st_size
    status, expected, _ = told("predict", model, colors)
    assert (status, expected.count(",red,")) == (0, 3)

    moved = folder.rename(tmp_path / "moved")
    status, _, [problem] = told("predict", model, colors)
    assert (status, "say where it is now, with --network" in problem) == (2, True)
    save_tiny(folder, seed=2)
    for option in ([], ["--network", folder]):
        status, _, [problem] = told("predict", model, colors, *option)
        assert (status, "not the weights of net" in problem) == (2, True)
    assert told("predict", model, colors, "--network", moved)[:2] == (0, expected)
    assert told("predict", model, colors)[:2] == (0, expected)
    assert not hub


def test_another_configuration_is_refused(save_tiny, colors, tmp_path):
    folder = save_tiny(tmp_path / "net", seed=4)
    Classifier(network=folder).fit(colors).save(model := tmp_path / "m.unburst")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"hidden_act": "relu"}))
    with pytest.raises(InputError, match="or not the configuration"):
        unburst.load(model, network=folder)


def test_a_model_with_the_hash_of_the_weights_alone_still_works(tiny, colors, tmp_path):
    classifier = Classifier(network=tiny).fit(colors)
    classifier.save(model := tmp_path / "m.unburst")
    old_hash = hashlib.sha256((tiny / "model.safetensors").read_bytes()).hexdigest()
    old = tampered(model, tmp_path / "old", {("extractor", "network", "sha256"): old_hash})
    files = sorted(colors.glob("*/*.png"))
    scores = unburst.load(old, network=tiny).decision_function(files)
    np.testing.assert_array_equal(scores, classifier.decision_function(files))


def test_a_missing_processor_is_told_and_a_broken_one_refused(tiny, tmp_path):
    file = shutil.copytree(tiny, tmp_path / "net") / "preprocessor_config.json"
    file.write_text("{")
    with pytest.raises(InputError, match="its image processor cannot be used"):
        Network.open(file.parent)
    file.unlink()
    with pytest.warns(InputWarning, match="no image processor"):
        assert Network.open(file.parent).colors[:3] == (0.485, 0.456, 0.406)


def test_only_safetensors_are_read_and_no_code_is_run(tiny, tmp_path):
    pickled, coded, partial = (shutil.copytree(tiny, tmp_path / name) for name in "abc")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    (coded / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((tiny / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.A", "AutoModel": "own.B"}}
    (coded / "config.json").write_text(json.dumps(config | own))
    (partial / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    for given, cause in [
        (pickled, "pickled weights"),
        (coded, "without remote code"),
        (partial, "its weights lack"),
        (tmp_path / "none", "not a folder"),
        (True, "network must be"),
    ]:
        with pytest.raises(InputError, match=cause):
            Network.open(given)
    assert not (tmp_path / "ran").exists()


def test_a_model_file_cannot_name_a_path_or_a_wild_size(tiny, colors, tmp_path):
    Classifier(network=tiny).fit(colors).save(model := tmp_path / "m.unburst")
    for key, value in [
        (("network", "name"), str(tiny)),
        (("network", "sha256"), "../x"),
        (("network", "revision"), "../x"),
        (("network", "stride"), 0),
        (("zoom",), 1e9),
        (("finer",), 1000),
    ]:
        with pytest.raises(InputError, match="damaged"):
            unburst.load(tampered(model, tmp_path / "bad", {("extractor", *key): value}))


def test_what_a_network_cannot_do_is_refused(sensors, colors, told, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="images and video, not a sequence"):
        Localizer(network="some/net").fit(sensors / "train.csv")
    with pytest.raises(InputError, match="the preset trichet has no network"):
        Classifier(network="some/net", preset="trichet").fit(colors)
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "torch")
    status, _, [problem] = told("train", colors, "--network", "some/net", "-o", tmp_path / "m")
    assert (status, "unburst[neural]" in problem) == (2, True)


def test_nothing_of_torch_or_the_hub_is_imported_without_a_network():
    heavy = {"torch", "transformers", "huggingface_hub"}
    code = f"import sys, unburst.loading; sys.exit(bool({heavy} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
