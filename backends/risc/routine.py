"""The pipeline from one function's limb operations to its finished code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from lwcc.backends.risc.fields import Fields
from lwcc.backends.risc.isa import Isa, RiscRoutine
from lwcc.backends.risc.joining import join_loads
from lwcc.backends.risc.numbering import value_number
from lwcc.backends.risc.scheduling import schedule
from lwcc.backends.risc.splitting import split
from lwcc.compiler.codegen.blocks import frequencies, taken_branches
from lwcc.compiler.codegen.callees import Callees, written_by
from lwcc.compiler.codegen.matching import Piece
from lwcc.compiler.codegen.sharing import REPEATED, Draft, Sharing
from lwcc.compiler.codegen.style import STYLES
from lwcc.compiler.ir.limbs.form import Block, Function, Imm, Kind, Step
from lwcc.compiler.ir.machine.form import Instruction, Line
from lwcc.compiler.limbs.cleanup import clean
from lwcc.compiler.limbs.kernel import Kernel

_BYTE_AS_TIE_BREAK = 0.02  # cycles


class Builder:
    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.sharing = Sharing(isa.linkage, self._repeated, isa.is_encodable)
        self._fields = [Fields(partial(self._weight, mask_price=price)) for price in isa.mask_prices]

    def build(self, function: Function, variant: str, callees: Callees[RiscRoutine]) -> RiscRoutine:
        isa, style = self.isa, STYLES[variant]
        plain = [_cleaned(split(function.body))]
        if isa.joins_loads and (joined := join_loads(function, plain[0])) != plain[0]:
            plain.append(_cleaned(joined))
        bodies = [_cleaned(fields.remake(body)) for body in plain for fields in self._fields]
        bodies += [_cleaned(once) for body in bodies if (once := value_number(body)) != body]
        selectors = (
            isa.selector(replace(function, body=body), callees, style)
            for at, body in enumerate(bodies)
            if body not in bodies[:at]
        )
        selected, rates, _ = min((schedule(isa, each, style) for each in selectors), key=lambda way: way.cost)
        body, frame_bytes = isa.allocate(selected, function.is_subroutine, rates)
        about = self._about(function)

        def framed(inside: Sequence[Line]) -> RiscRoutine:
            saved = written_by(inside) & {isa.abi.link, *(() if function.is_subroutine else isa.abi.preserved)}
            frame = isa.frame(function, saved | kept, frame_bytes)
            routine = isa.lay_out(function, [*frame.prologue, *inside, *frame.epilogue])
            counted = zip(routine.code, frequencies(routine.code, selected.body), strict=True)
            cycles = sum(times * line.opcode.cycles for line, times in counted if isinstance(line, Instruction))
            cycles += isa.timing.call + isa.timing.taken_branch * taken_branches(selected.body)
            routine = replace(routine, cycles=cycles, stack=frame.stack, register_map=about, spills=frame_bytes > 0)
            return callees.charged(routine)

        written = written_by(body)
        kept = set() if function.is_subroutine else written & {*isa.abi.preserved}
        routine = framed(body)
        if not rates.size_first:
            return routine
        writable = written.union(() if function.is_subroutine else isa.abi.scratch)
        piece = Piece(body, writable - {isa.abi.link, *isa.linkage.call.clobbers}, [*selected.departures.values()])
        deepest = framed([*body, Instruction(isa.linkage.call, immediates=(0,))]).stack
        return self.sharing.offer(routine, Draft(piece, frequencies(body, selected.body), framed), deepest)

    def _repeated(self, function: Function, code: Sequence[Line]) -> RiscRoutine:
        return replace(self.isa.lay_out(function, code), register_map=(REPEATED,))

    def _weight(self, step: Step, mask_price: float) -> float:
        mask = step.args[-1]
        if isinstance(mask, Imm) and self.isa.needs_register(mask.value):
            return 1 + mask_price + _BYTE_AS_TIE_BREAK * (4 + (mask.value > 0xFF))
        price = self.isa.price(step)
        assert price is not None
        return price.cycles + _BYTE_AS_TIE_BREAK * price.size

    def _about(self, function: Function) -> tuple[str, ...]:
        names = self.isa.abi.names
        if function.is_subroutine:
            taken, given = (" ".join(names[unit] for unit in units) for units in self.isa.convention.units(function))
            return (
                f"In: {taken or 'nothing'}. Out: {given or 'nothing'}. It saves none of the registers that it writes.",
            )
        places = zip(self.isa.abi.arguments, function.parameters, strict=False)
        return ("on entry: " + ", ".join(f"{names[unit]} {cursor.name}" for unit, cursor in places),)


def _cleaned(body: Block) -> Block:
    """Without copies, constant steps and dead code."""
    first, last = body[:1], body[-1:]
    if not (last and isinstance(leave := last[0], Step) and leave.kind is Kind.LEAVE):
        return clean(Kernel((), body, ()), 32).body
    inside = clean(Kernel((), body[1:-1], leave.args), 32)
    return (*first, *inside.body, leave._replace(args=inside.outputs))
