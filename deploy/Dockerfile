# From the top of the repository: docker build -f deploy/Dockerfile -t dfuzzy:0.1.0 .

# Networks to put in the image, for pods with no internet: NAME or NAME@COMMIT, with spaces between.
ARG WEIGHTS=""

FROM python:3.11-slim-bookworm AS base

# Numba keys its cache by CPU. With one named target, the kernels compiled here are found on any
# node. OpenBLAS still chooses its own kernels by CPU, so unlike nodes may round differently.
# x86-64-v3 needs AVX2; on Arm, give "generic".
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    NUMBA_CACHE_DIR=/tmp/numba \
    DFUZZY_KERNELS=/opt/dfuzzy/kernels \
    HOME=/tmp \
    PYTHONUNBUFFERED=1

COPY deploy/image/constraints.txt /opt/dfuzzy/
# --build-arg EXTRAS=photos adds the pretrained network's libraries, which photos and texts need.
ARG EXTRAS=""
# --build-arg PACKAGES=gcsfs, or adlfs, adds the driver of another object store.
ARG PACKAGES=""
# --build-arg TORCH=cu130, or another CUDA release, gives those libraries a GPU build of PyTorch.
ARG TORCH=cpu
# uv can choose among PyTorch's builds. pip would take the one with gigabytes of CUDA libraries.
RUN --mount=target=/source \
    pip install --no-cache-dir "uv==0.14.*" \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH" \
    --constraint /opt/dfuzzy/constraints.txt \
    "/source[s3,hdf5,notebook${EXTRAS:+,$EXTRAS}]" $PACKAGES \
    && pip uninstall --yes uv

COPY deploy/image/warm_up.py /opt/dfuzzy/
RUN NUMBA_CACHE_DIR=$DFUZZY_KERNELS python /opt/dfuzzy/warm_up.py \
    && chmod -R a+rX /opt/dfuzzy \
    && useradd --uid 1000 --no-create-home --home-dir /tmp dfuzzy \
    && install --directory --owner dfuzzy /data

COPY --chmod=755 deploy/image/with-kernels deploy/image/with-retries /usr/local/bin/
WORKDIR /data
ENTRYPOINT ["with-kernels"]
CMD ["dfuzzy", "--help"]

FROM base AS base-with-weights
ARG WEIGHTS
ENV HF_HUB_CACHE=/opt/dfuzzy/weights
COPY deploy/image/fetch_weights.py /opt/dfuzzy/
# The Hub's library keeps logs in HOME, and makes some of the cache readable by its owner alone.
RUN --mount=type=tmpfs,target=/tmp \
    python /opt/dfuzzy/fetch_weights.py $WEIGHTS && chmod -R a+rX $HF_HUB_CACHE
ENV HF_HUB_OFFLINE=1

FROM base${WEIGHTS:+-with-weights} AS notebook
RUN pip install --no-cache-dir --constraint /opt/dfuzzy/constraints.txt jupyterlab
USER 1000:1000

FROM base${WEIGHTS:+-with-weights} AS runtime
USER 1000:1000
