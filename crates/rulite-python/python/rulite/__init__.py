"""Runs TensorFlow Lite (LiteRT) `.tflite` models.

    scores = rulite.Model("mobilenet.tflite").run(image)

For code written for LiteRT, `rulite.interpreter` stands in for `ai_edge_litert.interpreter`.
"""

from . import interpreter
from ._language import Answer, Conversation, LanguageModel, Message, Sampling
from ._limits import Limits
from ._model import Metadata, Model, Outputs, Port
from ._native import VERSION as __version__
from ._state import State

__all__ = [
    "Answer",
    "Conversation",
    "LanguageModel",
    "Limits",
    "Message",
    "Metadata",
    "Model",
    "Outputs",
    "Port",
    "Sampling",
    "State",
    "__version__",
    "interpreter",
]
