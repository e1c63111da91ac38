"""Right code passes, however it is written, and is asked for nothing that it did not declare."""

from dataclasses import replace
from types import SimpleNamespace

import libraries
import numpy as np
import pytest
import textbook

from unburst import reference
from unburst.reference.layouts import from_layout, to_layout
from unburst.verify import PROPERTIES, Domain, domain_of, properties_for


def require_all(module, domain, examples):
    """Generating a case takes longer than checking it, so properties share theirs."""
    groups = {}
    for each in properties_for(module, domain):
        groups.setdefault((each.cases, each.cost), []).append(each)
    for group in groups.values():

        def all_of(subject, case, group=group):
            for each in group:
                subject.calls.clear()
                each.check(subject, case)

        replace(group[0], check=all_of).run(module, examples=examples, domain=domain)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("module", "examples"), [(textbook, 50), (libraries, 30)])
def test_no_false_alarm(module, examples, dtype):
    require_all(module, replace(domain_of(module), dtype=dtype), examples)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_improved_vectors_of_scikit_image_pass(dtype):
    module = SimpleNamespace(fisher_vector=libraries.improved_fisher_vector)
    require_all(module, Domain(layout="skimage", normalized=True, dtype=dtype), 30)


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("fisher_vector", ["power", "intra", "l2"]),
        ("vlad", ["power"]),
        ("vlad", ["intra"]),
        ("vlad", ["power", "intra", "l2"]),
        ("bag_of_words", ["l1"]),
        ("bag_of_words", ["power", "l2"]),
    ],
)
def test_normalized_results_pass_in_float32(name, steps):
    plain = getattr(libraries if name == "vlad" else textbook, name)

    def unit(rows, order=2):
        return rows / (np.linalg.norm(rows, order, axis=-1, keepdims=True) + 1e-12)

    def encoder(x, *model):
        v = np.float32(plain(x, *model))
        v = np.sign(v) * np.abs(v) ** 0.3 if "power" in steps else v
        v = unit(v.reshape(len(model[0]), -1)).ravel() if "intra" in steps else v
        return unit(v, int(steps[-1][1])) if steps[-1] in ("l1", "l2") else v

    domain = Domain(also="all", normalized={name: steps}, dtype="float32", rho=0.3)
    require_all(SimpleNamespace(**{name: encoder}), domain, 30)


def test_only_what_is_declared_is_asked_for():
    def vlad(x, centers, sample_weight=None):
        assert len(x)
        assert sample_weight is None
        return reference.vlad(x, centers)

    def pyramid_gradients(x, positions, levels, weights, means, variances):
        return reference.pyramid_gradients(x, positions, levels, weights, means, variances)

    module = SimpleNamespace(
        vlad=vlad,
        pyramid_gradients=pyramid_gradients,
        chi2_kernel=lambda x, y: reference.chi2_kernel(x, y),
        em_step=lambda *arguments: reference.em_step(*arguments),
        power_normalize=lambda x: reference.power_normalize(x),
    )
    without = ["spatial", "gamma", "min_variance", "rho"]
    require_all(module, Domain(also=list(vars(module)), without=without), 20)


def test_keywords_may_be_required_and_results_may_be_tuples():
    def search(*sums, rho, bias, size_power, min_size, max_size, top, max_overlap):
        scoring = {"rho": rho, "bias": bias, "size_power": size_power}
        limits = {"min_size": min_size, "max_size": max_size, "max_overlap": max_overlap}
        return tuple(reference.search(*sums, **scoring, **limits, top=top, method="exhaustive"))

    require_all(SimpleNamespace(search=search), Domain(axes=1, without="method"), 10)


@pytest.mark.parametrize(
    "declared", ["root", ["l2", "power"], ["l1", "l2"], {"search": True}, {"bag_of_words": "intra"}]
)
def test_unknown_normalization_is_refused(declared):
    with pytest.raises(ValueError, match="normalized must"):
        Domain(normalized=declared)


def test_writing_to_the_arguments_is_allowed():
    def bag_of_words(x, centers):
        counts = reference.bag_of_words(x, centers)
        x[:] = centers[:] = 0
        return counts

    PROPERTIES["words_are_counted_once"].run(SimpleNamespace(bag_of_words=bag_of_words))


def test_undeclared_limits_fail():
    check = PROPERTIES["window_scores_equal_reference"]
    assert check.outcome(textbook, domain=Domain(), shrink_steps=0).failure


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
