"""The named models, and the fingerprints by which a certificate's model is known to be one of them."""

from derive.catalogue.named import bayes, catalogue_model, is_in_catalogue, load, model_file, models, ridge_models

__all__ = ["bayes", "catalogue_model", "is_in_catalogue", "load", "model_file", "models", "ridge_models"]
