"""The systemd unit of sbx-serve, on a real systemd with cgroup v2 and AppArmor."""
import contextlib
import json
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, REPO, wait_until
from host import needs
from serving import Client, Server

UNIT = Path("/etc/systemd/system/sbx-serve.service")
OPTIONS = Path("/etc/default/sbx-serve")
CGROUP = Path("/sys/fs/cgroup/system.slice/sbx-serve.service")
AS_SERVICE_USER = ("runuser", "-u", "sbx-serve", "--")


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture
def service_client(sbx_root):
    """Installs the unit as the manual says. Only a guest, which forgets everything, may do so."""
    source = REPO / "packaging/systemd"
    UNIT.write_text((source / "sbx-serve.service.in").read_text().replace("@bindir@", str(BUILD)))
    OPTIONS.write_text("OPTIONS=--backend namespace --set limits.memory=64MiB\n")
    output_of("systemd-sysusers", source / "sbx-serve.sysusers")
    output_of("systemctl", "start", UNIT.name)
    server = Server(sbx_root)
    server.port = 8080

    def answers():
        with contextlib.suppress(ConnectionError):
            return Client(server).get("/healthz").status == 200

    try:
        wait_until(answers, "the service")
        yield Client(server, output_of(*AS_SERVICE_USER, BUILD / "sbx-serve", "tenant", "add",
                                       "one", "--state", "/var/lib/sbx-serve"))
    finally:
        output_of("systemctl", "stop", UNIT.name)
        print(output_of("journalctl", "--unit", UNIT.name))


@needs("the guest lane")
@pytest.mark.guest("root")
def test_the_service_gives_each_job_a_cgroup_and_the_apparmor_hat(service_client):
    greedy = service_client.run("b'x' * (200 << 20)")
    assert (greedy["workload_outcome"], greedy["limit"]) == ("RESOURCE_LIMIT", "memory")

    job_id = service_client.start_sleeper()
    main = output_of("systemctl", "show", "--value", "--property", "MainPID", UNIT.name)
    assert main in (CGROUP / "server/cgroup.procs").read_text().split()
    leaf, = CGROUP.glob("sbx-*")
    assert int((leaf / "memory.max").read_text()) == 64 << 20
    process, = (leaf / "cgroup.procs").read_text().split()
    assert "//job" in Path(f"/proc/{process}/attr/apparmor/current").read_text()

    service_client.cancel(job_id)
    assert service_client.wait(job_id)["workload_outcome"] == "CANCELLED"
    output_of("systemctl", "stop", UNIT.name)
    assert output_of("systemctl", "show", "--value", "--property", "Result", UNIT.name) == "success"
    assert json.loads(output_of(*AS_SERVICE_USER, BUILD / "sbx-exec", "status", "--json")) == []
