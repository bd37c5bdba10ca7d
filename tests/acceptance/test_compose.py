"""docker-compose.yml, as Compose reads it. No image is built: its commands run as processes."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import redis

from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN, Api
from tests.support.services import eventually, free_port, program

ROOT = Path(__file__).parents[2]
SECRETS = {
    "POSTGRES_PASSWORD": "0123abcd",
    "REDIS_PASSWORD": "4567ef01",
    "OPFARM_ADMIN_TOKEN": ADMIN_TOKEN,
    "OPFARM_WORKER_TOKEN": WORKER_TOKEN,
}


def compose_config(env_file):
    files = ["--file", ROOT / "docker-compose.yml", "--env-file", env_file]
    command = [program("docker-compose"), *files, "--profile", "ascend", "config", "--format=json"]
    return subprocess.run(command, env={}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    filled = (ROOT / ".env.example").read_text()
    for name, value in SECRETS.items():
        filled = filled.replace(f"\n{name}=\n", f"\n{name}={value}\n")
    (env_file := tmp_path_factory.mktemp("compose") / ".env").write_text(filled)
    config = compose_config(env_file)
    assert config.returncode == 0, config.stderr
    return json.loads(config.stdout)["services"]


def test_compose_refuses_to_start_without_secrets():
    config = compose_config(ROOT / ".env.example")
    assert config.returncode != 0
    assert "set it in .env" in config.stderr


def test_every_service_has_a_health_check_and_a_volume_and_is_not_root(services):
    assert services.keys() == {"postgres", "redis", "api", "worker", "ascend"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert "volume" in {volume["type"] for volume in service["volumes"]}
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        if build := service.get("build"):
            dockerfile = (ROOT / build["dockerfile"]).read_text()
            assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["opfarm"]
            assert all(f"\nARG {name}=" in dockerfile for name in build.get("args", {}))
        else:
            assert service["user"] != "root"


@pytest.mark.parametrize("name", ["worker", "ascend"])
def test_a_worker_has_neither_the_database_nor_the_admin_token(services, name):
    worker = services[name]
    assert not worker["networks"].keys() & services["postgres"]["networks"].keys()
    assert ADMIN_TOKEN not in json.dumps(worker)
    assert SECRETS["POSTGRES_PASSWORD"] not in json.dumps(worker)


class Containers(ExitStack):
    """Runs services on this machine, with loopback for their network and folders for volumes."""

    def __init__(self, services, folder, database_url):
        super().__init__()
        self._services, self._folder = services, folder
        self.api_port, self.redis_port = free_port(), free_port()
        self._addresses = {
            services["api"]["environment"]["OPFARM_DATABASE_URL"]: database_url,
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "api:8700": f"127.0.0.1:{self.api_port}",
            "8700": str(self.api_port),
            "0.0.0.0": "127.0.0.1",
            "redis-server": str(program("redis-server")),
            "redis-cli": f"{program('redis-cli')} -p {self.redis_port}",
        }

    def start(self, name, *more, replica=""):
        """Returns once its own health check passes."""
        service = self._services[name]
        places = {"/data": str(self._folder / name), "/tmp/": f"{self._folder}/{name}{replica}-"}
        (self._folder / name).mkdir(exist_ok=True)
        changes = self._addresses | places
        pattern = re.compile("|".join(map(re.escape, changes)))

        def here(text):
            return pattern.sub(lambda match: changes[match[0]], text.replace("$$", "$"))

        variables = {key: here(value) for key, value in service["environment"].items()}
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        options = {"env": os.environ | variables | {"PATH": path}, "cwd": self._folder / name}
        process = subprocess.Popen([*map(here, service["command"]), *more], **options)
        self.enter_context(process)
        self.callback(process.terminate)

        how, *check = map(here, service["healthcheck"]["test"])
        check = ["sh", "-c", *check] if how == "CMD-SHELL" else check

        def is_healthy():
            assert process.poll() is None
            return subprocess.run(check, capture_output=True, **options).returncode == 0

        eventually(is_healthy, seconds=300, pause=1)


def test_the_same_commands_make_a_working_farm_with_two_replicas(services, postgres, tmp_path):
    with Containers(services, tmp_path, postgres.new_database()) as farm:
        farm.start("redis", "--bind", "127.0.0.1", "--port", str(farm.redis_port))
        farm.start("api")
        for replica in ("1", "2"):
            farm.start("worker", "--runtime", "onnxruntime", "--chips", "none", replica=replica)
        url = f"http://127.0.0.1:{farm.api_port}"
        api = Api(farm.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False)))

        assert sorted(api.devices()) == ["compose:cpu0", "compose:cpu1"]
        assert api.run("rsqrt", level="smoke")["conclusion"] == "success"
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", farm.redis_port, retry=None).ping()
