import json

import click

from glowplug.admin.schema import schema


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of config.yaml, for editors."""
    click.echo(json.dumps(schema(), indent=2))
