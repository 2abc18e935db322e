"""`glowplug audit-filter`."""

import click
import yaml

from glowplug.admin import audit_filters
from glowplug.cli.options import namespace_option


@click.command("audit-filter")
@click.argument("stream", type=click.Choice(["policy", "gke", "eks"]))
@namespace_option
def command(stream: str, namespace: str) -> None:
    """Print the filter for an audit stream, offline.

    \b
    policy  an audit policy for an API server of your own
    gke     the filter of a Cloud Logging sink
    eks     the pattern of a CloudWatch Logs subscription filter
    """
    if stream == "policy":
        policy = audit_filters.audit_policy(namespace)
        click.echo(yaml.safe_dump(policy, sort_keys=False, default_flow_style=None), nl=False)
    elif stream == "gke":
        click.echo(audit_filters.gke_filter(namespace))
    else:
        click.echo(audit_filters.cloudwatch_pattern(namespace))
