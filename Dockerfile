FROM python:3.12-slim

ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PORT=8080

# The dependencies have a layer of their own, so a change to the code rebuilds in seconds.
WORKDIR /src
COPY requirements.txt .
RUN pip install -r requirements.txt
COPY . .
RUN pip install --no-deps .

# The home folder holds the downloads and, without DATABASE_URL, the embedded database.
RUN useradd --create-home --uid 10001 rapport
USER 10001
WORKDIR /home/rapport
VOLUME /home/rapport

EXPOSE 8080
HEALTHCHECK --start-period=2m CMD ["python", "-c", \
    "import os, urllib.request as r; r.urlopen('http://127.0.0.1:%s/healthz' % os.environ['PORT'])"]
ENTRYPOINT ["rapport"]
CMD ["serve"]
