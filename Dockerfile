FROM python:3.15-slim AS base
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/rarecast/bin:$PATH \
    NUMBA_CACHE_DIR=/opt/kernels

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
COPY models models
COPY migrations migrations
RUN python -m venv /opt/rarecast \
    && pip install --no-cache-dir --constraint constraints.txt .

FROM base
COPY --from=build /opt/rarecast /opt/rarecast
RUN useradd --uid 10001 --no-create-home rarecast \
    && install -d -m 770 -o rarecast -g root /data \
    && install -d -m 755 -o rarecast /opt/kernels
USER 10001
# Kernels are cached per processor model. On another model, they compile again at first use.
RUN rarecast compile
ENV RARECAST_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["rarecast"]
CMD ["serve", "--host", "0.0.0.0"]
