# A CPU worker. Build it from the repository's root.
FROM python:3.12-slim

# Paddle needs OpenMP. Building a commit needs git, ccache and a compiler. Stacks need elfutils.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ccache elfutils g++ git libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ARG FRAMEWORKS=paddlepaddle
RUN pip install --no-cache-dir setuptools $FRAMEWORKS
RUN --mount=target=/src pip install --no-cache-dir "/src[worker]"

RUN useradd --create-home --uid 10001 opfarm && install -d -o opfarm -g opfarm /data
USER opfarm
ENV OPFARM_DATA_DIR=/data
CMD ["opfarm", "worker"]
