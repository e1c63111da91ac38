"""Thin wrappers around public libraries, as their users would write them."""

import warnings

import numpy as np
import skimage.feature
from scipy.cluster.vq import vq
from sklearn.metrics import pairwise
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize

UNBURST_DOMAIN = {"layout": "skimage", "also": "all"}


def gmm(weights, means, variances):
    model = GaussianMixture(len(weights), covariance_type="diag")
    model.weights_, model.means_, model.covariances_ = weights, means, variances
    model.precisions_cholesky_ = variances**-0.5
    return model


def fisher_vector(x, *mixture):
    return skimage.feature.fisher_vector(x, gmm(*mixture))


def improved_fisher_vector(x, *mixture):
    with np.errstate(invalid="ignore"):
        return skimage.feature.fisher_vector(x, gmm(*mixture), improved=True)


def posteriors(x, *mixture):
    return gmm(*mixture).predict_proba(x)


def log_likelihood(x, *mixture):
    return gmm(*mixture).score_samples(x).sum()


def em_step(x, weights, means, variances, min_variance=1e-6):
    start = {"weights_init": weights, "means_init": means, "precisions_init": 1 / variances}
    model = GaussianMixture(len(weights), covariance_type="diag", max_iter=1, reg_covar=0, **start)
    with warnings.catch_warnings(action="ignore"):  # one step does not converge
        model.fit(x)
    return model.weights_, model.means_, np.maximum(model.covariances_, min_variance)


def nearest_center(x, centers):
    return vq(x, centers)[0]


def bag_of_words(x, centers):
    return np.bincount(pairwise.pairwise_distances_argmin(x, centers), minlength=len(centers))


def vlad(x, centers):
    nearest = pairwise.pairwise_distances_argmin(x, centers)
    return np.concatenate([(x[nearest == k] - c).sum(axis=0) for k, c in enumerate(centers)])


def chi2_kernel(x, y=None, gamma=1.0):
    return pairwise.chi2_kernel(x, y, gamma=gamma)


def chi2_distances(x, y=None):
    return -pairwise.additive_chi2_kernel(x, y)


def l2_normalize(x):
    return normalize(x.reshape(-1, x.shape[-1])).reshape(x.shape)


def power_normalize(x, alpha):
    return np.sign(x) * np.abs(x) ** alpha
