"""Trains the model of `rulite demo`, and writes digits.tflite and samples.bin beside this file.

    pip install tensorflow-cpu==2.22.0 scikit-learn==1.9.1
    python train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998): 1,797 pictures of 8 by 8 pixels, each from 0 to 16.
"""

from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
FULL_INK = 16
HELD_OUT = 360

Pictures = NDArray[np.float32]
Digits = NDArray[np.int64]


def train(pictures: Pictures, digits: Digits) -> keras.Model:
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1), name="picture"),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.Conv2D(32, 3, padding="same", activation="relu"),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(32, 3, activation="relu"),
            keras.layers.Reshape((128,)),
            keras.layers.Dropout(0.3),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(optimizer="adam", loss="sparse_categorical_crossentropy")
    model.fit(pictures, digits, epochs=40, verbose=0)
    return model


def convert(model: keras.Model, pictures: Pictures) -> bytes:
    """Int8 arithmetic inside, with a float32 input and output."""

    def calibration() -> Iterator[list[Pictures]]:
        return ([picture[np.newaxis]] for picture in pictures[:300])

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = calibration
    return bytes(converter.convert())


def accuracy(converted: bytes, pictures: Pictures, digits: Digits) -> float:
    run = tf.lite.Interpreter(model_content=converted).get_signature_runner()
    (scores,) = run(picture=pictures).values()
    return float(np.mean(scores.argmax(axis=1) == digits))


def main() -> None:
    keras.utils.set_random_seed(1)
    data = load_digits()
    pictures, digits = (data.images[..., np.newaxis] / FULL_INK).astype(np.float32), data.target
    seen, unseen = slice(None, -HELD_OUT), slice(-HELD_OUT, None)

    converted = convert(train(pictures[seen], digits[seen]), pictures[seen])
    (HERE / "digits.tflite").write_bytes(converted)
    share = accuracy(converted, pictures[unseen], digits[unseen])
    print(f"{len(converted)} bytes, right on {share:.1%} of {HELD_OUT} held-out pictures")

    # The first held-out picture of each digit, from 0 to 9.
    _, firsts = np.unique(digits[unseen], return_index=True)
    data.images[unseen][firsts].astype(np.uint8).tofile(HERE / "samples.bin")


if __name__ == "__main__":
    main()
