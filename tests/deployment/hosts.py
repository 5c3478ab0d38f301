"""Two hosts on this machine: network namespaces, joined by one cable to each other and to nothing else."""

import contextlib
import shlex
import shutil
import subprocess
import uuid
from typing import NamedTuple

import pytest

ADDRESSES = {"one": "192.0.2.1", "two": "192.0.2.2"}  # a range that is reserved for examples


class Host(NamedTuple):
    name: str
    address: str
    prefix: list[str]  # the command that follows it runs on this host


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True, capture_output=True)


@contextlib.contextmanager
def two_hosts(folder):
    """Each has its own host name and knows the other's. They share the file system."""
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("two hosts need Linux with iproute2 and unshare")
    names = folder / "hosts"
    names.write_text("127.0.0.1 localhost\n" + "".join(f"{address} {name}\n" for name, address in ADDRESSES.items()))
    spaces = {name: f"brood-{name}-{uuid.uuid4().hex[:8]}" for name in ADDRESSES}
    with contextlib.ExitStack() as stack:
        try:
            for space in spaces.values():
                _ip(f"netns add {space}")
                stack.callback(_ip, f"netns delete {space}")
            _ip(f"-n {spaces['one']} link add cable type veth peer name cable netns {spaces['two']}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"this user cannot make network namespaces: {error.stderr.decode().strip()}")
        hosts = []
        for name, space in spaces.items():
            for step in (f"address add {ADDRESSES[name]}/24 dev cable", "link set cable up", "link set lo up"):
                _ip(f"-n {space} {step}")
            setup = f"hostname {name} && mount --bind {shlex.quote(str(names))} /etc/hosts"
            script = f'{setup} && SPARK_LOCAL_IP={ADDRESSES[name]} exec "$@"'
            prefix = ["ip", "netns", "exec", space, "unshare", "--uts", "--mount", "sh", "-c", script, "sh"]
            hosts.append(Host(name, ADDRESSES[name], prefix))
        yield hosts
