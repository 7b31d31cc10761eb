"""What every back end does about reserved registers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from lwcc.compiler.codegen.callees import Convention
from lwcc.compiler.target import Traits


def without(reserved: Collection[int], units: Iterable[int]) -> tuple[int, ...]:
    return tuple(unit for unit in units if unit not in reserved)


def narrowed(
    traits: Traits, convention: Convention, reserved: Collection[int], spare: Sequence[int]
) -> tuple[Traits, Convention]:
    """Both, with fewer registers. The `spare` ones stand in for those that subroutines lose."""
    gates = traits.gates
    if gates.registers is not None:
        gates = replace(gates, registers=gates.registers - len(reserved))
    traits = replace(traits, registers=traits.registers - len(reserved), gates=gates)
    limbs = without(reserved, (*convention.limbs, *spare))[: traits.limbs_in_a_call]
    assert len(limbs) == traits.limbs_in_a_call, "the architecture allows too many reserved registers"
    return traits, replace(convention, limbs=limbs)
