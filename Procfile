release: python -m service migrate
web: python -m service serve
worker: python -m service serve worker
