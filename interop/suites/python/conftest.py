import app  # noqa: F401
