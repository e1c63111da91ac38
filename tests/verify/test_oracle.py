import json
import re
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import textbook
from skimage.feature import fisher_vector as skimage_fisher_vector
from sklearn.mixture import GaussianMixture

from unburst import reference
from unburst.reference.layouts import from_layout, to_layout
from unburst.verify import PROPERTIES, Domain, domain_of, properties_for

WRONG = """
import numpy as np
from unburst import reference
print("loading")
def gaussian_normalize(x, variance, **options):
    return np.abs(reference.gaussian_normalize(x, variance, **options))
"""


def verify(folder, *arguments):
    code = "import sys; from unburst.cli import main; sys.exit(main())"
    command = [sys.executable, "-P", "-B", "-c", code, "verify", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return result.returncode, result.stdout, result.stderr


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("check", properties_for(textbook), ids=str)
def test_no_false_alarm(check, dtype):
    check.run(textbook, examples=50, domain=replace(domain_of(textbook), dtype=dtype))


def test_failure_is_small_and_can_be_pasted(tmp_path):
    (tmp_path / "wrong.py").write_text(WRONG)
    status, out, _ = verify(tmp_path, "wrong", "--json", "--only", "gaussian_equals_reference")
    (result,) = json.loads(out)["properties"]
    assert (status, result["ok"]) == (1, False)
    assert re.search(r"np.array\(\[-?\d.0(, -?\d.0)?\]\),\n +0.5,", result["failure"])
    pasted = subprocess.check_output([sys.executable, "-Bc", result["failure"]], cwd=tmp_path)
    found = float(re.search(r"# the result\[\d\] is (.*), expected -", result["failure"])[1])
    assert f"{found:.4f}".rstrip("0") in pasted.decode()
    assert [file.name for file in tmp_path.iterdir()] == ["wrong.py"]


def test_report_has_a_line_for_each_property(tmp_path):
    status, out, _ = verify(tmp_path, textbook.__file__, "--effort", "0.05", "--seed", "3")
    lines = [line.split() for line in out.splitlines() if "worst error" in line]
    assert status == 0
    assert [line[:2] for line in lines] == [["ok", str(each)] for each in properties_for(textbook)]
    assert lines[0][2:4] == ["5", "cases"]


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("def encode(): pass", ["mine"], "nothing to check"),
        ("", ["absent"], "cannot be imported"),
        ("raise SystemExit(0)", ["mine.py"], "cannot be imported"),
        ("search = print\nUNBURST_DOMAIN = {'axis': 1}", ["mine"], "keys among"),
        ("search = print", ["mine", "--only", "upper_bound"], "does not apply"),
        ("search = print", ["mine", "--also", "vlad"], "vlad is to be checked"),
        ("search = print", ["mine", "--effort", "0"], "positive"),
    ],
)
def test_nothing_checked_is_status_2(tmp_path, source, arguments, message):
    (tmp_path / "mine.py").write_text(source)
    status, out, err = verify(tmp_path, *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, centers: 1 / 0, "ZeroDivisionError"),
        (lambda x, centers: sys.exit(0), "SystemExit"),
        (lambda x, centers: None, "has shape"),
        (lambda x, centers: np.full(len(centers), np.nan), "nan"),
    ],
)
def test_broken_function_fails(function, message):
    with pytest.raises(AssertionError, match=message):
        PROPERTIES["words_are_counted_once"].run(SimpleNamespace(bag_of_words=function))


def test_writing_to_the_arguments_is_allowed():
    def bag_of_words(x, centers):
        counts = reference.bag_of_words(x, centers)
        x[:] = centers[:] = 0
        return counts

    PROPERTIES["words_are_counted_once"].run(SimpleNamespace(bag_of_words=bag_of_words))


def test_undeclared_limits_fail():
    check = PROPERTIES["window_scores_equal_reference"]
    assert check.outcome(textbook, domain=Domain(), shrink_steps=0).failure


def test_scikit_image_passes_in_its_own_layout_only():
    def fisher_vector(x, weights, means, variances):
        gmm = GaussianMixture(len(weights), covariance_type="diag")
        gmm.weights_, gmm.means_, gmm.covariances_ = weights, means, variances
        gmm.precisions_cholesky_ = variances**-0.5
        return skimage_fisher_vector(x, gmm)

    module, check = SimpleNamespace(fisher_vector=fisher_vector), "fisher_vector_equals_reference"
    for each in properties_for(module):
        each.run(module, examples=40, domain=Domain(layout="skimage"))
    assert PROPERTIES[check].outcome(module, domain=Domain(layout="vlfeat"), shrink_steps=0).failure


@pytest.mark.parametrize(
    ("layout", "name"),
    [("vlfeat", "vlfeat_plain_f64"), ("yael", "yael_plain_f32"), ("skimage", "skimage_plain_f64")],
)
def test_layouts_against_the_libraries(data, layout, name):
    peers = np.load(data / "formats" / "fisher_peers.npz")
    ours, theirs, weights = peers["paper"], peers[name], peers["weights"]
    converted = to_layout(ours, peers["soft_counts"], weights, layout)
    assert np.linalg.norm(converted - theirs) < 1e-3 * np.linalg.norm(theirs)
    back = from_layout(theirs, len(weights), len(peers["X"]), layout)
    assert np.linalg.norm(back - ours) < 1e-3 * np.linalg.norm(ours)
