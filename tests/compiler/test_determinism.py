import os
import subprocess
import sys

PROGRAM = """
import hashlib
import lwcc
from limb_target import LOW_EFFORT
from lwcc.compiler import tuning
from random_specs import ARCHITECTURES, loaded, random_options, random_spec

tuning.CIRCUIT_EFFORT = LOW_EFFORT
for seed, family, arch in zip((2, 3, 4, 6), ("spn", "rows", "feistel", "arx"), ARCHITECTURES * 2):
    spec = random_spec(seed, family)
    compiled = lwcc.compile(lwcc.Cipher(loaded(spec.text)), random_options(seed, spec, arch=arch))
    print(hashlib.sha256(repr(compiled.files).encode()).hexdigest())
"""


def test_the_output_does_not_depend_on_hashing(tmp_path):
    def digests(seed):
        settings = {
            "PYTHONHASHSEED": seed,
            "PYTHONPATH": os.pathsep.join(sys.path),
            "LWCC_CACHE_DIR": str(tmp_path / seed),
        }
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, env=os.environ | settings, cwd=tmp_path, text=True).split()

    first = digests("1")
    assert len(set(first)) == 4
    assert digests("2") == first
