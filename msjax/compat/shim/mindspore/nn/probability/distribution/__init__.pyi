# Written by `python3 dev.py stubs`.
# mypy: ignore-errors
from . import bernoulli as bernoulli, beta as beta, categorical as categorical, cauchy as cauchy, distribution as distribution, exponential as exponential, gamma as gamma, geometric as geometric, gumbel as gumbel, half_normal as half_normal, laplace as laplace, log_normal as log_normal, logistic as logistic, normal as normal, poisson as poisson, student_t as student_t, transformed_distribution as transformed_distribution, uniform as uniform
from msjax.nn.probability.distribution import *
from . import bernoulli as bernoulli, beta as beta, categorical as categorical, cauchy as cauchy, distribution as distribution, exponential as exponential, gamma as gamma, geometric as geometric, gumbel as gumbel, half_normal as half_normal, laplace as laplace, log_normal as log_normal, logistic as logistic, normal as normal, poisson as poisson, student_t as student_t, transformed_distribution as transformed_distribution, uniform as uniform
