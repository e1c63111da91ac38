"""A failure is short, can be pasted, and says where and why."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace

import libraries
import numpy as np
import pytest
import textbook

from unburst import reference
from unburst.verify import PROPERTIES, Domain, properties_for

WRONG = """
import numpy as np
from unburst import reference
print("loading")
def gaussian_normalize(x, variance, **options):
    return np.abs(reference.gaussian_normalize(x, variance, **options))
"""


@pytest.fixture
def verify(run, tmp_path, monkeypatch):
    """Runs the command in a folder where mine.py holds this source."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def verify(source, *arguments):
        (tmp_path / "mine.py").write_text(source)
        return run("verify", *arguments)

    yield verify
    sys.modules.pop("mine", None)


def failure_of(name, function, domain=None):
    module, domain = SimpleNamespace(**{name: function}), domain or Domain(also="all")
    return properties_for(module, domain)[0].outcome(module, domain=domain, shrink_steps=1)


def test_failure_is_small_and_can_be_pasted(verify, tmp_path):
    status, out, _ = verify(WRONG, "mine", "--json", "--only", "gaussian_equals_reference")
    (result,) = json.loads(out)["properties"]
    assert (status, result["ok"], result["cause"]) == (1, False, None)
    assert re.search(r"np.array\(\[-?\d.0(, -?\d.0)?\]\),\n +0.5,", result["failure"])
    pasted = subprocess.check_output([sys.executable, "-Bc", result["failure"]], cwd=tmp_path)
    found = float(re.search(r"# the result\[\d\] is (.*), expected -", result["failure"])[1])
    assert f"{found:.4f}".rstrip("0") in pasted.decode()
    assert [file.name for file in tmp_path.iterdir()] == ["mine.py"]


def test_large_case_is_loaded_from_a_file():
    def bag_of_words(x, centers):
        return np.bincount(np.uint8(reference.nearest_center(x, centers)), minlength=len(centers))

    names = {"implementation": SimpleNamespace(bag_of_words=bag_of_words)}
    check = PROPERTIES["large_bags_equal_reference"]
    failure = check.outcome(names["implementation"], shrink_steps=0).failure
    assert len(failure) < 500
    exec(failure, names)
    with names["case"] as case:
        right = reference.bag_of_words(case["descriptors"], case["centers"])
    word, found, expected = map(int, re.search(r"\[(\d+)\] is (\d+), .* (\d+)", failure).groups())
    assert (names["result"][word], right[word]) == (found, expected)


def test_exception_shows_the_own_line_and_the_one_that_raised():
    def l2_normalize(x):
        return libraries.normalize(x[..., :0])

    failure, line = failure_of("l2_normalize", l2_normalize).failure, l2_normalize.__code__
    own, raised = re.findall(r'# File "(.*)", line (\d+)', failure)
    assert own == (__file__, str(line.co_firstlineno + 1))
    assert "sklearn" in raised[0]
    assert "# ValueError: " in failure


def bare_assert(x, centers):
    assert x is centers


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, centers: 1 / 0, "ZeroDivisionError"),
        (lambda x, centers: sys.exit(0), "SystemExit"),
        (lambda x, centers: sys.exit("long" * 9999), "long…$"),
        (bare_assert, r"line \d+, in bare_assert"),
        (lambda x, centers: None, "has shape"),
        (lambda x, centers: np.full(len(centers), np.nan), "nan"),
    ],
)
def test_broken_function_fails(function, message):
    assert re.search(message, failure_of("bag_of_words", function).failure)


def test_run_raises():
    with pytest.raises(AssertionError, match="words_are_counted_once fails"):
        PROPERTIES["words_are_counted_once"].run(SimpleNamespace(bag_of_words=lambda x, c: None))


def stacked(x, *mixture):
    return reference.fisher_vector(x, *mixture).reshape(-1, 2, x.shape[1]).swapaxes(0, 1).ravel()


@pytest.mark.parametrize(
    ("name", "function", "cause"),
    [
        ("fisher_vector", libraries.fisher_vector, '{"layout": "skimage"}'),
        ("fisher_vector", lambda x, *m: stacked(x, *m) / len(x) ** 0.5, '{"layout": "yael"}'),
        ("fisher_vector", stacked, "VLFeat's layout, but multiplied by N"),
        (
            "fisher_vector",
            libraries.improved_fisher_vector,
            '{"layout": "skimage", "normalized": {"fisher_vector": ["power", "l2"]}}',
        ),
        ("fisher_vector", lambda *a: 2**0.5 * textbook.fisher_vector(*a), "1.41421 times"),
        (
            "fisher_vector",
            lambda *a: (
                textbook.fisher_vector(*a).reshape(len(a[1]), 2, -1) * [[1], [2**0.5]]
            ).ravel(),
            "not divided by √2",
        ),
        ("bag_of_words", lambda x, c: libraries.bag_of_words(x, c) / len(x), '["l1"]'),
        ("log_likelihood", lambda x, *m: libraries.gmm(*m).score(x), "divided by N"),
        ("l2_normalize", lambda x: np.float32(libraries.l2_normalize(x)), '"float32"'),
        ("chi2_distances", libraries.pairwise.additive_chi2_kernel, "-1 times"),
        ("chi2_kernel", lambda *a, **k: libraries.chi2_kernel(*a, **k) ** 0.5, "exponent is 0.5"),
        ("gaussian_normalize", textbook.gaussian_normalize, '{"without": ["ties"]}'),
    ],
)
def test_likely_cause_is_named(name, function, cause):
    assert cause in failure_of(name, function).cause


def test_no_cause_is_made_up():
    def fisher_vector(x, weights, means, variances):
        return reference.fisher_vector(x, weights, means, np.sqrt(variances))

    outcome = failure_of("fisher_vector", fisher_vector)
    assert outcome.failure
    assert outcome.cause is None


def test_following_the_advice_passes(verify):
    source = "from libraries import chi2_kernel, improved_fisher_vector as fisher_vector"
    options = ["--effort", "0.05", "--layout", "skimage"]
    status, out, _ = verify(source, "mine", *options, "--normalized")
    assert status == 0
    assert "Not checked: chi2_kernel. To check, add --also chi2_kernel" in out
    only = ["--only", "fisher_vector_equals_reference", "fisher_vector_is_the_likelihood_gradient"]
    status, out, _ = verify(source, "mine", *options, *only)
    assert (status, out.count("Likely cause"), out.count("The same likely cause")) == (1, 1, 1)


def test_report_has_a_line_for_each_property(verify):
    status, out, _ = verify("", textbook.__file__, "--effort", "0.05", "--seed", "3")
    lines = [line.split() for line in out.splitlines() if "worst error" in line]
    assert status == 0
    assert [line[:2] for line in lines] == [["ok", str(each)] for each in properties_for(textbook)]
    assert lines[0][2:4] == ["5", "cases"]


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("def encode(): pass", ["mine"], "nothing to check"),
        ("chi2_kernel = print", ["mine"], "add --also chi2_kernel"),
        ("vlad = search = print", ["mine", "--only", "vlad"], "add --also vlad"),
        ("", ["absent"], "cannot be imported"),
        ("\nraise SystemExit(0)", ["mine.py"], "mine.py, line 2"),
        ("search = print\nUNBURST_DOMAIN = {'axis': 1}", ["mine"], "keys among"),
        ("search = print", ["mine", "--only", "upper_bound"], "does not apply"),
        ("search = print", ["mine", "--also", "vlad"], "vlad is to be checked"),
        ("vlad = len", ["mine", "--also", "vlad", "sample_weight"], "sample_weight is to be"),
        ("search = print", ["mine", "--effort", "0"], "positive"),
    ],
)
def test_nothing_checked_is_status_2(verify, source, arguments, message):
    status, out, err = verify(source, *arguments)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err
