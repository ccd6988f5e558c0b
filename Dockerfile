ARG PYTHON_VERSION=3.11

FROM python:${PYTHON_VERSION}-slim AS build
# Without "images" there is no torch, and the image is several gigabytes smaller.
ARG EXTRAS=postgres,files,images
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY . .
RUN python -m venv /opt/hashkin && /opt/hashkin/bin/pip install --no-cache-dir ".[${EXTRAS}]"
# The kernel is optional to pip, so a failure to compile it would otherwise pass unseen.
RUN /opt/hashkin/bin/python -P -c "import hashkin.kernel._native"

FROM python:${PYTHON_VERSION}-slim
RUN useradd --uid 10001 --create-home hashkin && install -d -o hashkin /data /models
COPY --from=build /opt/hashkin /opt/hashkin
ENV PATH=/opt/hashkin/bin:$PATH HASHKIN_DATA=/data HF_HOME=/models
USER 10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["hashkin"]
CMD ["serve", "--host", "0.0.0.0"]
