"""Fetch each network, given as NAME or NAME@REVISION, into the Hugging Face cache."""

import sys

import numpy as np

from dfuzzy import InputError
from dfuzzy.features import PretrainedFeatures


def main() -> None:
    for network in sys.argv[1:]:
        name, _, revision = network.partition("@")
        # Running it fetches just the files that a job reads, and fails now if it is of no use.
        features = PretrainedFeatures(name, revision=revision or None)
        try:
            features.fit_transform(np.zeros((2, 32, 32, 3), "uint8"))
        except InputError:  # if it is no model of texts either, both reasons are shown
            features.fit_transform(["A text."])


if __name__ == "__main__":
    main()
