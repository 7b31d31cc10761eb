"""How the results of the machine-independent passes are printed and verified."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from lwcc.compiler.encode.lower import DataPath
from lwcc.compiler.ir.graph import form as graph_form
from lwcc.compiler.ir.limbs.form import Function, subroutines
from lwcc.compiler.ir.limbs.printer import show, show_function, show_operands
from lwcc.compiler.ir.limbs.verifier import verify
from lwcc.compiler.ir.mode.printer import show_mode
from lwcc.compiler.ir.mode.verifier import verify_mode
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.reroll import Roller
from lwcc.compiler.passes import Form

S = TypeVar("S")
T = TypeVar("T")

GRAPH: Form[graph_form.Graph] = Form(str, graph_form.verify)
MODE = Form(show_mode, verify_mode)


def kernel(bits: int) -> Form[Kernel]:
    return Form(_show_kernel, lambda each: verify(each.body, bits, each.inputs, each.outputs))


def maybe_kernel(bits: int) -> Form[Kernel | None]:
    """For a pass that gives None where it does not apply."""
    return inside(kernel(bits), lambda found: [found] if found else [])


def encoded(bits: int) -> Form[DataPath]:
    return inside(kernel(bits), lambda path: [path.kernel])


def roller(bits: int) -> Form[Roller]:
    def show_roller(each: Roller) -> str:
        loops = (f"# from step {run.start}: {run.trips} times {run.period} steps" for run in each.runs)
        return "\n".join([*loops, _show_kernel(each.kernel)])

    return Form(show_roller, lambda each: kernel(bits).verify(each.kernel))


def function(bits: int) -> Form[Function]:
    return Form(show_function, lambda each: verify(each.body, bits))


def functions(bits: int) -> Form[Sequence[Function] | None]:
    return inside(function(bits), lambda found: found or [])


def with_subroutines(bits: int) -> Form[Sequence[Roller]]:
    def shared(rollers: Sequence[Roller]) -> list[Function]:
        return [each.function for each in subroutines(step for caller in rollers for step in caller.steps)]

    return Form(
        lambda rollers: "\n\n".join([*map(roller(bits).show, rollers), *map(show_function, shared(rollers))]),
        lambda rollers: [*map(roller(bits).verify, rollers), *map(function(bits).verify, shared(rollers))],
    )


def inside(form: Form[T], parts: Callable[[S], Iterable[T]]) -> Form[S]:
    """For a result that holds several pieces of code, or other things beside one."""
    return Form(
        lambda whole: "\n\n".join(map(form.show, parts(whole))), lambda whole: [*map(form.verify, parts(whole))]
    )


def _show_kernel(each: Kernel) -> str:
    return f"takes {show_operands(each.inputs)}\n{show(each.body)}\ngives {show_operands(each.outputs)}"
