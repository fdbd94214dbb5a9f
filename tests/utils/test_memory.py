import subprocess
import sys

import pytest

from tamiz.utils.memory import _cgroup_limits


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        ("0::/", {"memory.max": "500"}, [500]),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": "700"}, [700]),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "900"}, [900]),
    ],
    ids=["version 2", "set on a parent", "version 1"],
)
def test_a_containers_limit_is_found(tmp_path, membership, limits, expected):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    assert list(_cgroup_limits(tmp_path)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_the_address_space_counts():
    code = (
        "import resource; from tamiz.utils.memory import memory;"
        "resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)); print(memory())"
    )
    assert 5 * 10**8 < int(subprocess.check_output([sys.executable, "-c", code])) < 10**9
