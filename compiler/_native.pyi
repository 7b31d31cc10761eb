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
