from .deep.weights import install_weights
from .extractor import feature_kind

__all__ = ["feature_kind", "install_weights"]
