"""What needs the real providers' schemas, but no cloud and no cluster."""

import re
import subprocess

import pytest

from tests.support.terraform import SOURCE, TOOLS, prefix

pytestmark = pytest.mark.xdist_group("terraform")

# OpenTofu runs the same checks again, which `make test` has no time for.
TOFU_IS_SLOW = ["terraform", pytest.param("tofu", marks=pytest.mark.slow)]

SUITES = sorted(path.parents[1].name for path in SOURCE.glob("*/tests/*.tftest.hcl"))
EXAMPLES = sorted(path.parent.name for path in SOURCE.glob("examples/*/main.tf"))


@pytest.mark.parametrize("tool", TOOLS)
def test_everything_is_formatted(workspace, tool):
    assert workspace(".", tool).run("fmt", "-check", "-recursive", "-diff") == ""


def test_tflint_finds_nothing():
    command = [prefix() / "bin/tflint", "--recursive", f"--config={SOURCE / '.tflint.hcl'}"]
    done = subprocess.run(command, cwd=SOURCE, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("tool", TOFU_IS_SLOW)
def test_every_example_and_so_every_module_is_valid(workspace, tool):
    """As the modules of one root, which starts each provider once for all of them."""
    root = workspace("all", tool)
    calls = [_call(example) for example in EXAMPLES]
    (root.folder / "main.tf").write_text("\n".join(calls))
    root.run("get")
    assert "The configuration is valid" in root.run("validate")


@pytest.mark.parametrize("tool", TOFU_IS_SLOW)
@pytest.mark.parametrize("suite", SUITES)
def test_the_assertions_hold(workspace, suite, tool):
    root = workspace(suite, tool)
    root.run("get")
    runs = next(root.folder.glob("tests/*.tftest.hcl")).read_text().count('\nrun "')
    assert f"{runs} passed, 0 failed" in root.run("test")


def test_every_example_has_assertions():
    suite = (SOURCE / "examples/tests/examples.tftest.hcl").read_text()
    assert [example for example in EXAMPLES if f'source = "./{example}"' not in suite] == []


def _call(example):
    names = re.findall(r'variable "(\w+)"', (SOURCE / "examples" / example / "variables.tf").read_text())
    unknown = [f"{name} = jsondecode(timestamp())" for name in names]
    return "\n".join([f'module "{example}" {{', f'source = "../examples/{example}"', *unknown, "}"])
