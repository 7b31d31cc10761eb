"""One vector through each function of a mode, on a chip of its own."""

from __future__ import annotations

from lwcc.compiler.ir.exports import AEAD_DECRYPT, AEAD_ENCRYPT, EXPORTS, KEY_SCHEDULE
from lwcc.compiler.ir.limbs.calls import Fault
from lwcc.harness.modes.code import Code, Sizes, Vector
from lwcc.harness.modes.lengths import Lengths
from lwcc.harness.platforms.machine import Call, room_for
from lwcc.harness.platforms.program import Chip

_LENGTH_BYTES = 8  # of the `unsigned long long` in which NIST's functions give a length
_CIPHERS = ("aead", "stream")  # the kinds that give a text for a text, and so may work in place


def buffer_room(kind: str, sizes: Sizes, lengths: Lengths, in_place: bool) -> int:
    """Without what `key_schedule` writes, but with its guards."""
    texts = [lengths.message + sizes.tag] * (1 if in_place else 2) if kind in _CIPHERS else [lengths.message, sizes.tag]
    return room_for([sizes.key, sizes.nonce, lengths.ad, _LENGTH_BYTES, *texts])


def _flipped(content: bytes) -> bytes:
    return content[:-1] + bytes([content[-1] ^ 1])


class Trial:
    def __init__(self, code: Code, chip: Chip, vector: Vector, in_place: bool) -> None:
        self._code, self._chip, self._vector, inputs = code, chip, vector, vector.inputs
        self._key, self._nonce, self._ad = (chip.place(each, writable=False) for each in inputs[:3])
        # No function has both a length to give and keys to keep.
        self._length = self._keys = chip.place(b"\xa5" * (_LENGTH_BYTES if code.kind == "aead" else code.keys_bytes))
        is_cipher = code.kind in _CIPHERS
        self._room, in_place = len(inputs.text) * is_cipher + code.sizes.tag, in_place and is_cipher
        self._input = chip.place(bytes(self._room if is_cipher else len(inputs.text)), writable=in_place)
        self._output = self._input if in_place else chip.place(bytes(self._room))
        self._what = f"{len(inputs.text)} bytes" + f" with {len(inputs.ad)} of associated data" * bool(code.longest.ad)
        self._forward = next(name for name in code.functions if name != KEY_SCHEDULE.name)
        self._backward = next((name for name in code.functions if EXPORTS[name].decrypts), None)
        self._result = b""

    def run(self) -> dict[str, Call]:
        """Each function once."""
        code, text, calls = self._code, self._vector.inputs.text, {}
        if KEY_SCHEDULE.name in code.functions:
            calls[KEY_SCHEDULE.name] = self._call(KEY_SCHEDULE.name, b"")
        calls[self._forward], self._result = self._succeed(self._forward, text)
        if self._vector.result not in (None, self._result):
            judge = "the reference interpreter" if code.reference else "the file of known answers"
            doing = "encrypting" if code.kind in _CIPHERS else f"{code.functions[self._forward].symbol} of"
            raise Fault(f"{doing} {self._what} disagrees with {judge}")
        if self._backward:
            calls[self._backward], plain = self._succeed(self._backward, *self._to_check(self._result))
            if code.kind == "aead" and plain != text and not code.is_empty:
                raise Fault(f"decrypting {self._what} does not give the plaintext back")
        return calls

    def tamper(self) -> None:
        """After `run`. A changed tag must be refused, and a changed message must change a digest."""
        if self._backward:
            if self._call(self._backward, *self._to_check(_flipped(self._result))).result == 0:
                raise Fault(f"{'decryption' if self._code.kind == 'aead' else self._backward} accepts a wrong tag")
        elif self._vector.result is None:
            text = self._vector.inputs.text
            same, other = (self._succeed(self._forward, each)[1] for each in (text, _flipped(text)))
            if same != self._result or other == same:
                raise Fault("its digest is not a function of the message")

    def _to_check(self, result: bytes) -> tuple[bytes, bytes]:
        """The text and the tag, for the function that checks one."""
        return (result, b"") if self._code.kind == "aead" else (self._vector.inputs.text, result)

    def _succeed(self, name: str, text: bytes, tag: bytes = b"") -> tuple[Call, bytes]:
        call, function, length = self._call(name, text, tag), self._code.functions[name], self._room
        if function.has_status and call.result:
            raise Fault(f"{function.symbol} returns an error for {self._what}")
        if self._code.is_empty:
            return call, text
        if self._code.kind == "aead":
            length = int.from_bytes(self._chip.read(self._length, _LENGTH_BYTES), "little")
            if not len(self._vector.inputs.text) <= length <= self._room:
                raise Fault(f"{function.symbol} gives a wrong length for {self._what}")
        return call, self._chip.read(self._output, length)

    def _call(self, name: str, text: bytes, tag: bytes = b"") -> Call:
        """What an earlier call left must not pass for this one's output."""
        if self._code.kind == "aead":
            self._chip.write(self._length, b"\xff" * _LENGTH_BYTES)
        self._chip.write(self._output, tag or b"\xa5" * self._room)
        self._chip.write(self._input, text)
        function, given = self._code.functions[name], self._arguments(name, len(text))
        return self._chip.call(function.symbol, *(given[parameter] for parameter in function.parameters))

    def _arguments(self, name: str, text_bytes: int) -> dict[str, int]:
        """By every name that a function has for each."""
        values = {
            "key k": self._key,
            "keys": self._keys,
            "nonce npub": self._nonce,
            "ad custom": self._ad,
            "adlen custom_bytes": len(self._vector.inputs.ad),
            "message in m c": self._input,
            "bytes mlen clen": text_bytes,
            "out digest tag": self._output,
            "out_bytes": self._room,
            "nsec": 0,
        }
        given = {parameter: value for names, value in values.items() for parameter in names.split()}
        if name in (AEAD_ENCRYPT.name, AEAD_DECRYPT.name):  # which start with their output
            given |= zip(EXPORTS[name].parameters, (self._output, self._length), strict=False)
        return given
