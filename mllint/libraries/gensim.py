"""Gensim's estimator table."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

GENSIM: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.PROJECTION,
        "Doc2Vec FastText HdpModel LdaModel LdaMulticore LsiModel Nmf TfidfModel Word2Vec",
    ),
}

register_estimators("gensim", GENSIM)
