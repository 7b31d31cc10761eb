"""Loading a cipher, and running it on the reference interpreter."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lwcc.backends.registry import DEVICES
from lwcc.compiler import work
from lwcc.compiler.errors import CheckError, InputError
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.mode.evaluate import Inputs, Reference
from lwcc.compiler.ir.mode.form import Mode
from lwcc.compiler.job import Progress

if TYPE_CHECKING:
    from lwcc.dsl.load import Cipher as Loaded


class Checked(NamedTuple):
    instances: list[str]
    passed: int
    skipped: int
    breaks: list[str]
    no_inverse: InputError | None


def _quietly(_step: str) -> None:
    """The default for `progress`."""


class Cipher:
    """One instance of a spec, with its settings applied. `load` makes it."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = loaded

    def __repr__(self) -> str:
        return f"<lwcc.Cipher {self.instance}>"

    @property
    def instance(self) -> str:
        return self._loaded.instance

    @property
    def block_bytes(self) -> int:
        return self._loaded.block_bytes

    @property
    def key_bytes(self) -> int:
        return self._loaded.key_bytes

    @property
    def kind(self) -> str:
        """`aead` for an authenticated cipher, and otherwise `block`."""
        return "aead" if self._loaded.mode else "block"

    @property
    def tweak_bytes(self) -> int:
        return self._loaded.tweak_bytes

    @property
    def nonce_bytes(self) -> int | None:
        return len(self._mode.nonce) // 8 if self._loaded.mode else None

    @property
    def tag_bytes(self) -> int | None:
        return len(self._mode.tag) // 8 if self._loaded.mode else None

    @property
    def known_break(self) -> str | None:
        """A sentence with the attack and its source, if the spec says that the cipher is broken as it is set."""
        return self._loaded.known_break

    def encrypt(self, key: bytes, block: bytes, *, tweak: bytes = b"") -> bytes:
        self._check_block(key, block, tweak)
        return run(self._loaded.graph, key + tweak, block)

    def decrypt(self, key: bytes, block: bytes, *, tweak: bytes = b"") -> bytes:
        self._check_block(key, block, tweak)
        return run(self._decryption, key + tweak, block)

    def seal(self, key: bytes, nonce: bytes, message: bytes, *, ad: bytes = b"") -> bytes:
        """The ciphertext, and then the tag."""
        self._check_sizes(self._loaded.sizes.of_mode or {}, key=key, nonce=nonce)
        return modes.seal(self._mode, key, nonce, ad, message)

    def unseal(self, key: bytes, nonce: bytes, sealed: bytes, *, ad: bytes = b"") -> bytes:
        """The plaintext. Raises CheckError if the tag is wrong."""
        self._check_sizes(self._loaded.sizes.of_mode or {}, key=key, nonce=nonce)
        message = modes.unseal(self._mode, key, nonce, ad, sealed)
        if message is None:
            hint = f"the last {self.tag_bytes} bytes are the tag; the key, the nonce and the associated data must match"
            raise CheckError("the tag is wrong", hint=hint)
        return message

    def check(self) -> int:
        """Run the spec's tests and derive decryption, for every instance unless `load` was given one.

        Returns how many tests ran: none if a setting changed the cipher.
        """
        checked = self._checked(_quietly)
        if checked.no_inverse:
            raise checked.no_inverse
        return checked.passed

    def check_vectors(self, path: str | Path) -> int:
        """Run a file of known answers, whatever the settings. Returns how many passed."""
        return self.run_vectors(path)[0]

    def run_vectors(self, path: str | Path, *, progress: Progress = _quietly) -> tuple[int, int]:
        """The same. Returns how many passed, and how many were skipped since the instance lacks their sizes."""
        from lwcc.dsl.vectors import read_vectors
        from lwcc.dsl.vectors.run import run_vectors

        vectors = read_vectors(Path(path), self._loaded)
        decrypts = self.kind == "block" and any(vector.decrypts for vector in vectors) and not self._no_inverse()
        passed = run_vectors(self._loaded, self._decryption if decrypts else None, vectors, progress)
        return passed, len(vectors) - passed

    @work.limited()
    def _checked(self, progress: Progress) -> Checked:
        """A failed test is raised at once, and a missing inverse is left to the caller."""
        from lwcc.dsl.load import blaming_instance, other_instances

        passed, no_inverse = self._tests_passed, self._no_inverse()
        skipped, breaks = len(self._loaded.tests) - passed, {self.instance: self.known_break}
        for other in map(Cipher, other_instances(self._loaded)):
            progress(f"checking {other.instance}")
            passed += other._tests_passed
            breaks[other.instance] = other.known_break
            if not no_inverse and (error := other._no_inverse()):
                no_inverse = blaming_instance(other.instance, error)
        return Checked(list(breaks), passed, skipped, list(filter(None, breaks.values())), no_inverse)

    def _no_inverse(self) -> InputError | None:
        try:
            if not self._loaded.mode:  # a mode's decryption is derived as it is loaded
                _ = self._decryption
        except InputError as error:
            return error
        return None

    @cached_property
    def _tests_passed(self) -> int:
        from lwcc.dsl.known_answers import check_tests

        return check_tests(self._loaded)

    @cached_property
    def _decryption(self) -> Graph:
        from lwcc.compiler.lifting.forms import derive_inverse

        return self._loaded.decryption or derive_inverse(self._loaded.graph)

    @property
    def _mode(self) -> Mode:
        if self._loaded.mode is None:
            hint = "give it one block, or write a spec with an `aead` that uses it"
            raise InputError(f"{self.instance} is a block cipher, and takes no nonce or message", hint=hint)
        return self._loaded.mode

    def _check_block(self, key: bytes, block: bytes, tweak: bytes) -> None:
        if (sizes := self._loaded.sizes.of_block) is None:
            raise InputError(f"{self.instance} has no block cipher", hint="give it a nonce and a message")
        self._check_key(key, tweak, sizes)
        self._check_sizes(sizes, block=block)

    def _check_key(self, key: bytes, tweak: bytes, sizes: Mapping[str, int] | None = None) -> None:
        if tweak and not self.tweak_bytes:
            raise InputError(f"{self.instance} takes no tweak", hint="leave it out")
        self._check_sizes(
            sizes or self._loaded.sizes.of_mode or self._loaded.sizes.of_block or {}, key=key, tweak=tweak
        )

    def _check_sizes(self, sizes: Mapping[str, int], **given: bytes) -> None:
        for what, data in given.items():
            if len(data) != (size := sizes.get(what, len(data))):
                message = f"{self.instance} has a {what} of {size} bytes, and this one has {len(data)}"
                raise InputError(message, hint=f"that is {2 * size} hex digits")


def load(
    spec: str | Path, *, instance: str | None = None, settings: Mapping[str, str | int | Sequence[int]] | None = None
) -> Cipher:
    """Read and type-check a `.lwc` file or a bundled instance. `settings` is `--set`."""
    from lwcc.dsl import load as front_end

    return Cipher(front_end.load(spec, instance, settings or {}))


def tested(cipher: Cipher) -> Loaded:
    """The front end's form of a cipher whose tests pass."""
    _ = cipher._tests_passed
    return cipher._loaded


def instances(kind: str | None = None) -> list[str]:
    """The names of the bundled instances: all, or those of one kind."""
    from lwcc.dsl.catalog import bundled

    if kind not in (None, "block", "aead"):
        raise InputError(f"there is no kind of cipher `{kind}`", hint="choose block or aead")
    return [item.name for item in bundled() if kind in (None, item.kind)]


def devices() -> dict[str, str]:
    """The name of each device, and its architecture."""
    return {device.name: device.arch for device in DEVICES}
