from collections.abc import Callable, Sequence

# Inputs, gates as (index in GateOp, a, b), outputs, input flips, output flips.
_Packed = tuple[int, list[tuple[int, int, int]], list[int], int, int]

def anneal(
    start: _Packed,
    machine: tuple[bool, bool, bool, int, int | None],
    schedule: tuple[int, float, float, int],
    xor_only: bool,
    polarity: bool,
) -> list[_Packed]: ...
def share_pairs(rows: list[int], inputs: int, seed: int) -> _Packed: ...
def eliminate(rows: list[int], limit: int, work: int, seed: int) -> _Packed | None: ...
def match_registers(
    webs: Sequence[object],
    lines: Sequence[tuple[int, list[int], int]],
    pairs: Sequence[tuple[int, int, int]],
    is_encodable: Callable[[int, list[int]], bool],
    windows: Sequence[int],
    budget: tuple[int, int],
) -> list[int]: ...
def recolour(
    webs: Sequence[object],
    sites: Sequence[tuple[list[int], object]],
    terms: object,
    stages: Sequence[tuple[list[tuple[int, int, float]], int]],
) -> list[int]: ...
