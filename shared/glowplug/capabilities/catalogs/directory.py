"""Where a catalog is in its image.

This is not in settings.py, because `glowplug catalog unpack` needs it and the settings are slow to import.
"""

DEFAULT_DIRECTORY = "/configs"

DIRECTORY_LABEL = "operators.operatorframework.io.index.configs.v1"
"""The image label with which opm says where the catalog is."""


def check_directory(path: str) -> str:
    is_absolute = path.startswith("/") and ".." not in path.split("/")
    if not is_absolute or not path.isprintable():
        raise ValueError(f"{path!r} is not an absolute path, such as {DEFAULT_DIRECTORY}")
    return path
