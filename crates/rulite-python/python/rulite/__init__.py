"""Runs TensorFlow Lite (LiteRT) `.tflite` models.

    scores = rulite.Model("mobilenet.tflite").run(image)

For code written for LiteRT, `rulite.interpreter` stands in for `ai_edge_litert.interpreter`.
"""

from . import interpreter
from ._limits import Limits
from ._model import Model, Outputs, Port
from ._native import VERSION as __version__

__all__ = ["Limits", "Model", "Outputs", "Port", "__version__", "interpreter"]
