FROM python:3.14-slim

# XGBoost needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[cluster,mysql,opcua,postgres]" \
    && useradd --uid 1000 --create-home tuyere \
    && install --directory --owner tuyere --group tuyere /plant

USER 1000:1000
ENV TUYERE_PLANT=/plant PYTHONUNBUFFERED=1
WORKDIR /plant
CMD ["tuyere", "serve", "--host", "0.0.0.0", "--dagster-host", "0.0.0.0"]
