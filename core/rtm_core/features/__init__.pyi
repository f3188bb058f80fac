from .deep.backbone import device
from .deep.weights import install_weights

__all__ = ["device", "install_weights"]
