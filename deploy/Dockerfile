# From the project's root: docker build -f deploy/Dockerfile -t hushbeat .
FROM python:3.11-slim-bookworm AS build
ENV PATH=/opt/hushbeat/bin:$PATH
WORKDIR /source
COPY . .
RUN python -m venv /opt/hushbeat && pip install --no-cache-dir -c requirements.lock .

FROM python:3.11-slim-bookworm
ENV PATH=/opt/hushbeat/bin:$PATH PYTHONUNBUFFERED=1
COPY --from=build /opt/hushbeat /opt/hushbeat
# `init` writes the lock file in /plan, and `keygen` a key in /key. A new volume that is mounted
# at either takes this owner.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp hushbeat \
    && install -d -o hushbeat -g hushbeat /plan /key
USER 10001:10001
WORKDIR /plan
ENTRYPOINT ["hushbeat"]
CMD ["--help"]
