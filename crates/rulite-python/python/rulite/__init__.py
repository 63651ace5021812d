"""Runs TensorFlow Lite (LiteRT) `.tflite` models.

    scores = rulite.Model("mobilenet.tflite").run(image)

A program written for LiteRT runs unedited as `python -m rulite program.py`.
"""

from . import compiled_model, interpreter
from ._language import Answer, Conversation, LanguageModel, Message, Sampling
from ._limits import Limits
from ._model import Metadata, Model, Outputs, Port
from ._native import VERSION as __version__
from ._stand_in import stand_in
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
    "compiled_model",
    "interpreter",
    "stand_in",
]
