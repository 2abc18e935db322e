import pytest
import yaml

from glowplug.capabilities.che.editors import editor_images
from tests.support.che import devfile, real_operator

INJECTOR = "RELATED_IMAGE_editor_definition_che_code_latest_che_code_injector"


def test_an_image_has_the_name_that_a_real_operator_gives_it():
    images = editor_images({"data": {"che-code-latest.yaml": devfile("quay.io/che/code:1")}})
    assert images == {INJECTOR: "quay.io/che/code:1"}
    (container,) = real_operator(2026)["template"]["spec"]["containers"]
    assert INJECTOR in [variable["name"] for variable in container["env"]]


def test_a_version_may_look_like_a_number():
    text = devfile("quay.io/che/code:1").replace("latest", "1.10")
    assert list(editor_images({"data": {"a.yaml": text}})) == [INJECTOR.replace("latest", "1_10")]


@pytest.mark.parametrize(
    "broken", ["", "{oops", "[]", "metadata: {name: a}", yaml.safe_dump({"components": 1})]
)
def test_a_broken_devfile_hides_no_other(broken):
    images = editor_images({"data": {"a.yaml": broken, "b.yaml": devfile("quay.io/che/code:1")}})
    assert list(images) == [INJECTOR]
