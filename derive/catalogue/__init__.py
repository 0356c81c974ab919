"""The named models, and the fingerprints by which a certificate's model is known to be one of them."""

from derive.catalogue.named import RIDGE_MODELS, bayes, catalogue_model, is_in_catalogue, load, model_file, models

__all__ = ["RIDGE_MODELS", "bayes", "catalogue_model", "is_in_catalogue", "load", "model_file", "models"]
