"""Running the vectors of a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from lwcc.compiler.errors import CheckError, Diagnostic, InputError
from lwcc.compiler.ir.graph.evaluate import run
from lwcc.compiler.ir.graph.form import Graph
from lwcc.compiler.ir.mode.evaluate import Reference
from lwcc.compiler.job import Progress
from lwcc.dsl import limits
from lwcc.dsl.known_answers import GUESSES, guess
from lwcc.dsl.load import Cipher
from lwcc.dsl.vectors.form import Chaining, Vector, Verdict, misfit

_Block = Callable[[bytes], bytes]


def run_vectors(cipher: Cipher, decryption: Graph | None, vectors: Sequence[Vector], progress: Progress) -> int:
    """How many passed; the cipher lacks the sizes of the others. Without `decryption`, blocks are only encrypted."""
    misfits = [misfit(vector, cipher) for vector in vectors]
    if all(misfits) and (first := misfits[0]):
        raise InputError(replace(first, message=f"no vector has the sizes of {cipher.instance}: {first.message}"))
    usable = [vector for vector, reason in zip(vectors, misfits, strict=True) if not reason]
    if not (cipher.mode or decryption):
        usable = [vector for vector in usable if vector.verdict is Verdict.VALID]
        if not usable:
            raise InputError(f"every vector needs decryption, and {cipher.instance} cannot be inverted")
    runner, problems = _Runner(cipher, decryption), list[Diagnostic]()
    for number, vector in enumerate(usable, 1):
        progress(f"vector {number} of {len(usable)}")
        if message := runner.failure(vector):
            problems.append(vector.fault(message, _hint(cipher, vector) if len(problems) < GUESSES else ""))
            if len(problems) == limits.ERRORS:
                break
    if problems:
        raise CheckError(*problems)
    return len(usable)


def _hint(cipher: Cipher, vector: Vector) -> str:
    if vector.iv is not None:
        names = ", ".join(chaining.value for chaining in vector.chainings)
        return f"the message was run in {names}; a comment such as `# CBC` names the mode"
    is_one_block = vector.nonce is None and len(vector.plain) == cipher.block_bytes
    return guess(cipher, vector) if is_one_block else ""


class _Runner:
    def __init__(self, cipher: Cipher, decryption: Graph | None) -> None:
        self._cipher, self._decryption = cipher, decryption
        self._reference = cipher.mode and Reference(cipher.mode)
        # Where a file does not name its mode, one mode must still explain all its records.
        self._possible: dict[tuple[Chaining, ...], list[Chaining]] = {}

    def failure(self, vector: Vector) -> str | None:
        if vector.verdict is Verdict.VALID:
            if (result := self._encrypted(vector)) != vector.cipher:
                return f"{self._cipher.instance} gives {result.hex()}, and the test expects {vector.cipher.hex()}"
            undoes_blocks = {Chaining.ECB, Chaining.CBC, Chaining.PADDED_CBC}.issuperset(self._chainings(vector))
            if not (vector.decrypts and (self._cipher.mode or (self._decryption and undoes_blocks))):
                return None
        plain = self._decrypted(vector)
        if plain is None:
            return f"{self._cipher.instance} refuses a valid message" if vector.verdict is Verdict.VALID else None
        if vector.verdict is Verdict.INVALID:
            return f"{self._cipher.instance} accepts a message that the file says it must refuse"
        if plain != vector.plain:
            return f"{self._cipher.instance} decrypts to {plain.hex()}, and the test expects {vector.plain.hex()}"
        return None

    def _chainings(self, vector: Vector) -> list[Chaining]:
        return self._possible.get(vector.chainings, list(vector.chainings))

    def _encrypted(self, vector: Vector) -> bytes:
        if self._reference and vector.nonce is not None:
            return self._reference.result(vector.inputs)
        block, size = _keyed(self._cipher.graph, vector), self._cipher.block_bytes
        results = {
            each: _encrypt(each, block, size, vector.iv or b"", vector.plain) for each in self._chainings(vector)
        }
        if right := [chaining for chaining, result in results.items() if result == vector.cipher]:
            self._possible[vector.chainings] = right
            return vector.cipher
        return next(iter(results.values()))

    def _decrypted(self, vector: Vector) -> bytes | None:
        """None for a wrong tag or wrong padding."""
        if self._reference and self._cipher.kind == "aead":
            return self._reference.opened(vector.inputs._replace(text=vector.cipher))
        if self._reference:  # which has one direction
            return vector.plain if self._encrypted(vector) == vector.cipher else None
        assert self._decryption is not None
        size = self._cipher.block_bytes
        if not vector.cipher or len(vector.cipher) % size:
            return None
        plain = b"".join(map(_keyed(self._decryption, vector), _pieces(vector.cipher, size)))
        if vector.iv is not None:
            plain = _xor(plain, vector.iv + vector.cipher)
        if Chaining.PADDED_CBC not in vector.chainings:
            return plain
        return plain[: -plain[-1]] if _padded(plain[: -plain[-1]], size) == plain else None


def _keyed(graph: Graph, vector: Vector) -> _Block:
    return lambda block: run(graph, vector.key + vector.tweak, block)


def _encrypt(chaining: Chaining, encrypt: _Block, size: int, state: bytes, plain: bytes) -> bytes:
    if chaining is Chaining.PADDED_CBC:
        chaining, plain = Chaining.CBC, _padded(plain, size)
    result = []
    for piece in _pieces(plain, 1 if chaining is Chaining.CFB8 else size):
        match chaining:
            case Chaining.ECB:
                out = encrypt(piece)
            case Chaining.CBC:
                out = state = encrypt(_xor(piece, state))
            case Chaining.CTR:
                out = _xor(piece, encrypt(state))
                state = ((int.from_bytes(state) + 1) % (1 << 8 * size)).to_bytes(size)
            case Chaining.OFB:
                out = _xor(piece, state := encrypt(state))
            case _:
                out = _xor(piece, encrypt(state))
                state = (state + out)[-size:]
        result.append(out)
    return b"".join(result)


def _padded(plain: bytes, size: int) -> bytes:
    missing = size - len(plain) % size
    return plain + bytes([missing % 256]) * missing


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


def _xor(data: bytes, mask: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(data, mask, strict=False))
