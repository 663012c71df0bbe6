"""What can be checked of the image and the Compose file with no container engine."""

import json
import re
import signal
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from dfuzzy import __version__
from tests.deployment.processes import DEPLOY, REPOSITORY, program

pytestmark = pytest.mark.services

WITH_RETRIES = DEPLOY / "image/with-retries"


def test_compose_publishes_on_loopback_and_hides_the_scheduler(processes):
    done = processes.run(
        program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json"
    )
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"scheduler", "worker", "jupyter"}
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {(p["host_ip"], p["target"]) for p in ports} == {
        ("127.0.0.1", 8787),
        ("127.0.0.1", 8888),
    }
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    for service in services.values():
        stage = dockerfile.split(f" AS {service['build']['target']}\n")[1].split("FROM ")[0]
        assert stage.strip().endswith("USER 1000:1000")


def test_the_pins_meet_every_requirement():
    lines = (DEPLOY / "image/constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for text in [*project["dependencies"], *extras["s3"], *extras["notebook"], "jupyterlab"]:
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
    assert f"newTag: {__version__}" in (DEPLOY / "kubernetes/image/kustomization.yaml").read_text()


def test_the_image_takes_cuda_libraries_only_when_asked():
    pins = (DEPLOY / "image/constraints.txt").read_text()
    assert not re.search("^(nvidia|cuda|triton|torch)", pins, re.M)
    dockerfile = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    (install,) = re.findall(r"^RUN .*\$EXTRAS.*", dockerfile, re.M)
    assert '--torch-backend "$TORCH"' in install
    assert "\nARG TORCH=cpu\n" in dockerfile


@pytest.mark.parametrize(
    ("statuses", "runs"), [([75, 75, 0], 3), ([2, 0], 1), ([1, 0], 1), ([75] * 7, 6)]
)
def test_only_a_passing_fault_is_retried(statuses, runs, processes):
    script = 'echo >> runs; shift $(($(wc -l < runs) - 1)); exit "$1"'
    done = processes.run(
        WITH_RETRIES, "sh", "-c", script, "sh", *statuses, env={"DFUZZY_RETRY_SECONDS": 0}
    )
    assert len((processes.folder / "runs").read_text()) == runs
    assert done.returncode == statuses[runs - 1]


def test_sigterm_reaches_the_command_which_has_time_to_save(processes):
    script = "trap 'sleep 0.3; echo saved; exit 143' TERM; echo ready; while :; do sleep 0.1; done"
    runner = processes.start(WITH_RETRIES, "sh", "-c", script)
    processes.until(lambda: runner.log.read_text())
    runner.send_signal(signal.SIGTERM)
    assert runner.wait(20) == 143
    assert runner.log.read_text() == "ready\nsaved\n"
