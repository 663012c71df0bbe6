#!/usr/bin/env bash
# Run real pretrained networks on a few photos and texts. Expects the .venv that `make test` sets up.
set -euo pipefail
cd "$(dirname "$0")/.."

.venv/bin/python -m pip install --quiet --disable-pip-version-check torch==2.13.0 --editable '.[photos]'
.venv/bin/pytest -m photos tests/features/test_networks.py tests/features/test_device.py \
    tests/results/test_released.py tests/deployment/test_weights.py
