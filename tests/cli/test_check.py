"""`lwcc check` on families, and on ciphers that it cannot invert."""

from pathlib import Path

import pytest

from lwcc import CheckError, InputError, load
from lwcc.dsl import limits

FAMILY = """cipher family
param factor = 1
instance one { factor = 1 }
instance two { factor = 3 }
encrypt(x: u8 little, k: u8 little) { return x * factor + k }
test one { key = "02", plain = "01", cipher = "03" }
test two { key = "02", plain = "01", cipher = "05" }
"""


def test_every_instance_is_tested_unless_one_is_chosen(lwcc, answer):
    Path("f.lwc").write_text(FAMILY)
    document = answer("check f.lwc")
    assert (document["instance"], document["instances_checked"], document["tests_passed"]) == ("one", ["one", "two"], 2)
    Path("f.lwc").write_text(FAMILY.replace('"05"', '"06"'))
    assert lwcc("check f.lwc").status == lwcc("check f.lwc --set factor=1").status == 1
    assert answer("check f.lwc --instance one")["tests_passed"] == load("f.lwc", instance="one").check() == 1
    with pytest.raises(CheckError, match="two gives 05"):
        load("f.lwc").check()


def test_a_bundled_family_is_checked_whole_and_a_bundled_instance_alone(answer):
    assert answer("check robin_star")["instances_checked"] == ["robin_star"]
    assert answer("check roadrunner")["instances_checked"] == ["roadrunner80", "roadrunner128"]


@pytest.mark.parametrize(
    ("old", "new", "status", "complaint"),
    [
        ('"05"', '"0505"', 2, "in two, `cipher` has 2 bytes"),
        ("test one", "instance even { factor = 2 }\ntest one", 2, "in even, cannot derive decryption"),
        ("test one", "decrypt(x: u8 little, k: u8 little) { return x - k }\ntest one", 1, "in two, `decrypt` does not"),
    ],
)
def test_a_fault_of_another_instance_names_it(lwcc, old, new, status, complaint):
    Path("f.lwc").write_text(FAMILY.replace(old, new))
    ran = lwcc("check f.lwc")
    assert ran.status == status and complaint in ran.err


def test_a_family_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "FAMILY_STEPS", 20_000)
    Path("f.lwc").write_text(FAMILY + "".join(f"instance more{n} {{ factor = 1 }}\n" for n in range(9)))
    with pytest.raises(InputError, match="together take more than the limit"):
        load("f.lwc").check()


def test_vectors_run_on_a_cipher_that_cannot_be_inverted(lwcc):
    Path("f.lwc").write_text(FAMILY)
    Path("v.txt").write_text("[DECRYPT]\nKey = 02\nCT = 08\nPT = 03\n")
    ran = lwcc("check f.lwc --set factor=2 --vectors v.txt --json")
    assert (ran.status, ran.document["invertible"], ran.document["vectors_passed"]) == (2, False, 1)
    assert "cannot derive decryption" in ran.err
    assert lwcc("check f.lwc --set factor=4 --vectors v.txt").status == 1
