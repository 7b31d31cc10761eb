"""Where tables lie, so that a look-up needs as little address arithmetic as possible."""

from __future__ import annotations

from lwcc.backends.avr.draft import Style
from lwcc.compiler.ir.limbs.form import Data, Step
from lwcc.compiler.ir.machine.form import Symbol

PAGE = 256


def alignment(data: Data, style: Style) -> int:
    """An indexed table starts a page, or else is small and at least crosses into no other."""
    if not (data.indexed and style.aligns_tables):
        return 1
    return PAGE if style.page_tables else min(PAGE, 1 << (len(data.content) - 1).bit_length())


def stays_in_page(look_up: Step) -> bool:
    """Whether the high byte of the address is the same for every index, if the table is aligned."""
    assert look_up.data is not None
    last = min(len(look_up.data.content) - 1, look_up.offset + ((1 << 8 * len(look_up.args)) - 1 << look_up.amount))
    return look_up.offset // PAGE == last // PAGE


def page_of(look_up: Step) -> Symbol:
    assert look_up.data is not None
    return Symbol(look_up.data.name, look_up.offset // PAGE * PAGE)
