"""Where a catalog is in its image. It is apart from the settings, which are slow to import."""

DEFAULT_DIRECTORY = "/configs"


def check_directory(path: str) -> str:
    if not path.startswith("/") or ".." in path.split("/") or not path.isprintable():
        raise ValueError(f"{path!r} is not an absolute path, such as {DEFAULT_DIRECTORY}")
    return path
