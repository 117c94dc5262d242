import concurrent.futures
import contextlib
import gc
import os
import subprocess
import sys

import pytest
import yaml
from conftest import BINARY, Cluster, eventually, free_port

import weft
from weft import messages


def nodes(client):
    return [node.name for node in client.call("node-list", messages.ListNodesRequest(), messages.ListNodesReply).nodes]


def test_the_cluster_is_found_as_the_command_finds_it(cluster, tmp_path, monkeypatch):
    (tmp_path / ".weft").mkdir()
    (tmp_path / ".weft" / "dev").symlink_to(cluster.folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WEFT_CONFIG", "nowhere.yaml")
    with pytest.raises(weft.ConfigError, match="no cluster found: there is no nowhere.yaml"):
        weft.Client()
    assert len(nodes(weft.Client(cluster.config))) == 2
    monkeypatch.delenv("WEFT_CONFIG")
    assert len(nodes(weft.Client())) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must give both url and creds"),
        ("{url: u, creds: c, colour: red}", "is not a client.yaml"),
        ("creds_data: [SECRET", "is not a client.yaml"),
        ("{url: u, creds: c, creds_data: SECRET}", "both as a file and as data"),
        ("{url: u, creds: missing}", "cannot read the credentials in .*missing"),
        ("{url: u, creds_data: SECRET}", "not a NATS user's JWT and seed"),
    ],
)
def test_a_bad_config_is_named_and_not_quoted(tmp_path, text, message):
    (tmp_path / "client.yaml").write_text(text)
    with pytest.raises(weft.ConfigError, match=message) as error:
        weft.Client(tmp_path / "client.yaml")
    assert "SECRET" not in str(error.value)


def test_a_user_with_inline_credentials_has_only_their_own_rights(cluster, client):
    config = cluster.weft("creds", "add", "user", "first.last").strip()
    run = client.run(["true"], memory="64M")
    with weft.Client(config) as other:
        assert other.user == "first.last"
        with pytest.raises(weft.Forbidden):
            other.attach(run)
    with pytest.raises(weft.Unavailable, match="closed"):
        nodes(other)


def test_tls_and_keys_of_another_cluster(tmp_path, cluster):
    def init(name):
        flags = ["--dir", tmp_path / name, "--tls", "--port", str(free_port()), "--admin", "ann", "--nodes", "a"]
        subprocess.run([BINARY, "init", *flags], check=True, capture_output=True)
        return yaml.safe_load((tmp_path / name / "clients" / "ann.yaml").read_text())

    def connect(config):
        (tmp_path / "client.yaml").write_text(yaml.safe_dump(config))
        return weft.Client(tmp_path / "client.yaml")

    own, other = init("own"), init("other")
    with contextlib.ExitStack() as running:
        for service in ("nats", "scheduler", "clientapi"):
            settings = "nats/nats.conf" if service == "nats" else "cluster.yaml"
            serve = [BINARY, "serve", service, "--config", tmp_path / "own" / settings]
            process = running.enter_context(subprocess.Popen(serve, env=os.environ | {"WEFT_MONITOR_PORT": "0"}))
            running.callback(process.kill)
        ready = [BINARY, "--config", tmp_path / "own" / "clients" / "ann.yaml", "node", "list"]
        eventually(lambda: subprocess.run(ready, capture_output=True, check=False).returncode == 0, "the cluster")
        assert nodes(connect(own)) == []
        assert nodes(connect({"url": own["url"], "creds_data": own["creds_data"], "ca": "own/ca.pem"})) == []
        with pytest.raises(weft.ConfigError, match="certificate verify failed"):
            nodes(connect(own | {"ca_data": other["ca_data"]}))
        with pytest.raises(weft.ConfigError, match="Authorization Violation"):
            nodes(connect(own | {"creds_data": other["creds_data"]}))
        with pytest.raises(weft.ConfigError, match="secure connection"):  # never a silent step down to plain text
            nodes(connect(own | {"url": yaml.safe_load(cluster.config.read_text())["url"]}))


def test_calls_ride_out_a_restart_but_a_new_client_gives_up(tmp_path):
    with Cluster(tmp_path) as cluster, weft.Client(cluster.config) as client, weft.Client(cluster.config) as late:
        first = client.run(["echo", "before"], memory="64M")
        first.wait()
        cluster.stop()
        with pytest.raises(weft.Unavailable, match="check that the cluster is running"):
            nodes(late)
        with concurrent.futures.ThreadPoolExecutor() as threads:
            second = threads.submit(client.run, ["echo", "during"], memory="64M")
            cluster.start()
            assert (first.output(), second.result().output()) == (b"before\n", b"during\n")
        assert len(list(client.history.read(kinds="application_start"))) == 2
        assert len(nodes(late)) == 2


def test_a_run_keeps_its_client_open_and_no_longer(cluster):
    run = weft.Client().run(["true"], memory="64M")
    gc.collect()
    run.wait()
    connection = run._twin._connection
    del run
    eventually(lambda: gc.collect() >= 0 and connection.ended, "the connection to close")


def test_a_program_that_closes_nothing_exits_quietly(cluster):
    program = """
import asyncio, weft
weft.Client().run(["true"], memory="64M").wait()
async def main():
    async for record in weft.AsyncClient().history.follow(from_start=True):
        break
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
