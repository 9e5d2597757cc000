# From the project's root: docker build -f deploy/docker/Dockerfile -t blobproc .
FROM python:3.14-trixie AS build
RUN python -m venv /opt/blobproc
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY blobproc_assets blobproc_assets
RUN /opt/blobproc/bin/pip install --no-cache-dir --constraint constraints.txt '.[cluster]'

FROM python:3.14-slim-trixie
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tesseract-ocr tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home --home-dir /var/lib/blobproc blobproc
COPY --from=build /opt/blobproc /opt/blobproc
COPY --chmod=755 deploy/docker/dagster-webserver /opt/blobproc/bin/
ENV PATH=/opt/blobproc/bin:$PATH BLOBPROC_DATA_DIR=/var/lib/blobproc
USER 1000
WORKDIR /var/lib/blobproc
VOLUME /var/lib/blobproc
EXPOSE 8000 3000
# Only an init process: Dagster's Helm chart passes whole commands as arguments.
ENTRYPOINT ["tini", "--"]
CMD ["blobproc", "up", "--addr", "0.0.0.0:8000", "--ui-addr", "0.0.0.0:3000"]
