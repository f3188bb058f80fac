"""Dirichlet distributions, one to a row."""

import numpy as np
from scipy.special import digamma, gammaln

from rtm_core.arrays import Array


def expected_log(counts: Array) -> Array:
    return digamma(counts) - digamma(counts.sum(-1, keepdims=True))


def divergence(counts: Array, prior: Array) -> Array:
    """KL(Dir(counts) ‖ Dir(prior)) of each row."""
    normalisers = gammaln(counts.sum(-1)) - gammaln(prior.sum(-1))
    return normalisers + (gammaln(prior) - gammaln(counts) + (counts - prior) * expected_log(counts)).sum(-1)


def likeliest_prior(mean_logs: Array, prior: Array, least: float, steps: int = 20) -> Array:
    """Move `prior` towards the one that best explains these mean log proportions, as LDA learns α.

    This is Minka's fixed point, every step of which raises the likelihood.
    """
    for _ in range(steps):
        target = digamma(prior.sum(-1, keepdims=True)) + mean_logs
        prior = np.maximum(_inverse_digamma(target), least)
    return prior


def _inverse_digamma(values: Array) -> Array:
    guess = np.where(values >= -2.22, np.exp(values) + 0.5, -1 / np.minimum(values + np.euler_gamma, -1))
    for _ in range(4):
        slope = 1 / guess**2 + 1 / (guess + 0.5)  # Near enough to ψ′ for Newton's method.
        guess = guess - (digamma(guess) - values) / slope
    return guess
