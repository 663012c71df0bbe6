"""The whole command on labelled texts, beside BERTopic with the same sentence model.

Each file is Parquet with the columns text and label. It needs the photos extra, and BERTopic in
this or another environment. A time is one whole run, start-up included.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score as ami

import dfuzzy
from benchmarks.common import print_table, run_python
from dfuzzy.features.pretrained import TEXTS

# Its defaults. The texts that it leaves as noise go to the nearest topic, after the clock stops.
BERTOPIC = """
import time
began = time.perf_counter()
import json, sys
import numpy as np, pandas as pd
from bertopic import BERTopic
from sentence_transformers import SentenceTransformer
texts = pd.read_parquet(sys.argv[1])["text"].tolist()
network = SentenceTransformer(sys.argv[2], device="cpu")
vectors = network.encode(texts)
model = BERTopic(embedding_model=network)
topics, _ = model.fit_transform(texts, vectors)
seconds = time.perf_counter() - began
placed = topics
if -1 in topics:
    placed = model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)
print(json.dumps([seconds, *(list(map(int, labels)) for labels in (topics, placed))]))
"""


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("files", type=Path, nargs="+")
    options.add_argument("--bertopic", default=sys.executable, help="a Python that has it, or none")
    options.add_argument("--workspace", help="keeps the features, which makes the times void")
    arguments = options.parse_args()
    dfuzzy.features.PretrainedFeatures().fit(["So that neither side pays for the download."])
    rows = []
    for path in arguments.files:
        truth = pd.read_parquet(path)["label"]
        with tempfile.TemporaryDirectory() as scratch:
            out, stages = Path(scratch, "out.zarr"), arguments.workspace or Path(scratch, "stages")
            command = ["-m", "dfuzzy", "cluster", path, "-o", out, "--overwrite"]
            command += ["--workspace", stages]
            seconds = run_python(*command).seconds
            found = dfuzzy.load(out).labels_
            run_python(*command, "-k", truth.nunique())
            given = dfuzzy.load(out).labels_
        row = [path.stem, truth.nunique(), f"{ami(truth, given):.3f}", f"{ami(truth, found):.3f}"]
        row += [found.max() + 1, f"{seconds:.0f}"]
        if arguments.bertopic != "none":
            peer = run_python("-c", BERTOPIC, path, TEXTS.model, python=arguments.bertopic)
            its_seconds, topics, placed = json.loads(peer.output.splitlines()[-1])
            row += [f"{ami(truth, topics):.3f}", f"{ami(truth, placed):.3f}", np.max(topics) + 1]
            row += [f"{its_seconds:.0f}", f"{seconds / its_seconds:.2f}"]
        rows.append(row)
    header = ["Texts", "Classes", "AMI, count given", "AMI", "Clusters", "Seconds"]
    header += ["BERTopic: AMI", "without noise", "Topics", "Seconds", "Time ratio"]
    print_table(header[: len(rows[0])], rows)


if __name__ == "__main__":
    main()
