"""Answers the `external` data sources of the Terraform modules: python3 builder QUESTION

The question's arguments are a JSON object on standard input. The builder needs only Python and pip. It
downloads the other packages that it needs into a cache of its own.
"""

import json
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(f"Glowplug needs Python 3.11 or later, not {sys.version.split()[0]}: set the variable `python`.")

import packages


def main(question: str) -> None:
    # The checkout and the locked packages come before any that the user's Python has installed.
    sys.path.insert(1, str(packages.CHECKOUT / "shared"))
    sys.path.insert(2, str(packages.for_this_machine()))
    import answers

    from glowplug.errors import GlowplugError

    arguments = json.loads(sys.stdin.buffer.read())
    try:
        answer = answers.QUESTIONS[question](**arguments)
    except GlowplugError as error:
        sys.exit(f"{error}\n{error.fix}")

    # The data source accepts only strings as values, so the answer is encoded twice.
    print(json.dumps({"json": json.dumps(answer)}))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (packages.BuildError, OSError) as error:
        sys.exit(str(error))
