"""Other orders and modes for a function's memory accesses, which may or may not pay after register allocation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from lwcc.compiler.ir.limbs.form import Block, Cursor, Function, Item, Kind, Loop, Operand, Space, Step

_SHORTEST_WALK = 6
_ACCESSES = (Kind.LOAD, Kind.STORE)

_Change = Callable[[list[Step], bool], Sequence[Step]]  # of a straight stretch, and whether it ends the function


def with_batched_flash_loads(function: Function, batch: int) -> Function:
    """Look-ups and flash cursors take turns at Z, for three cycles a turn. Load up to `batch` bytes in one turn."""

    def change(stretch: list[Step], _: bool) -> list[Step]:
        done: list[Step] = []
        end, loaded = 0, batch  # where the open batch ends, and how many bytes it has
        interrupted = False
        for step in stretch:
            if step.cursor and step.cursor.space is Space.FLASH and step.kind is Kind.LOAD:
                if interrupted and loaded < batch:
                    done.insert(end, step)
                    end, loaded = end + 1, loaded + 1
                else:
                    done.append(step)
                    end, loaded, interrupted = len(done), 1, False
                continue
            done.append(step)
            interrupted |= step.kind is Kind.LOOKUP and step.data is not None and step.data.space is Space.FLASH
            if any(cursor and cursor.space is Space.FLASH for cursor in (step.cursor, step.source, *step.passed)):
                loaded = batch
        return done

    return replace(function, body=_rewritten(function.body, change, is_last=True))


def with_eager_look_ups(function: Function) -> Function:
    """Make each look-up as soon as its index is there, so that the index can be computed in the pointer itself."""

    def change(stretch: list[Step], _: bool) -> list[Step]:
        reads = Counter(argument for step in stretch for argument in step.args)
        made_at: dict[Operand | None, int] = {}
        followers: list[list[Step]] = [[] for _ in stretch]
        last_look_up = 0
        table, since = None, 0  # from there on, Z has served this table or nothing
        for at, step in enumerate(stretch):
            place = at
            if step.kind is Kind.LOOKUP:
                table, since = step.data, since if table in (None, step.data) else last_look_up + 1
                last_look_up = at
                if len(step.args) == 1 and reads[step.args[0]] == 1 and made_at.get(step.args[0], -1) >= since:
                    place = made_at[step.args[0]]
            elif step.kind in (Kind.CALL, Kind.INVOKE) or (step.cursor and step.cursor.space is Space.FLASH):
                table, since = None, at + 1
            followers[place].append(step)
            made_at |= dict.fromkeys(step.results, place)
        return [step for group in followers for step in group]

    return replace(function, body=_rewritten(function.body, change, is_last=True))


def with_walks(function: Function) -> Function:
    """Step through each long run of consecutive bytes, in place of displacements, so that the run can be a loop."""

    def change(stretch: list[Step], is_last: bool) -> list[Step]:
        for cursor in dict.fromkeys(step.cursor for step in stretch if step.kind in _ACCESSES):
            if cursor and cursor.space is Space.RAM:
                stretch = list(_walked(stretch, cursor, is_last))
        return stretch

    return replace(function, body=_rewritten(function.body, change, is_last=not function.is_subroutine))


def _walked(stretch: list[Step], cursor: Cursor, is_last: bool) -> Iterator[Step]:
    strides = _walk_strides(stretch, cursor)
    lead = 0  # how far the cursor is from where the original code had it

    def move_to(goal: int) -> list[Step]:
        nonlocal lead
        distance, lead = goal - lead, goal
        return [Step(Kind.ADVANCE, cursor=cursor, offset=distance)] if distance else []

    for at, step in enumerate(stretch):
        if at in strides:
            yield from move_to(_place(step) - min(0, strides[at]))
            yield step._replace(offset=0, stride=strides[at])
            lead += strides[at] - step.stride
        elif step.kind is Kind.ADVANCE and step.cursor == cursor and strides:
            lead -= step.offset
        elif cursor in (step.cursor, step.source, *step.passed) or step.kind is Kind.LEAVE:
            yield from (*move_to(0), step)
        else:
            yield step
    yield from () if is_last else move_to(0)


def _place(access: Step) -> int:
    return access.offset + min(0, access.stride)


def _walk_strides(stretch: list[Step], cursor: Cursor) -> dict[int, int]:
    """The stride for each access that belongs to a long run, by its index."""
    places, position = [], 0
    for at, step in enumerate(stretch):
        if step.cursor == cursor and step.kind is not Kind.POINT:
            places += [(at, position + _place(step))] * (step.kind in _ACCESSES)
            position += step.offset if step.kind is Kind.ADVANCE else step.stride
    strides: dict[int, int] = {}
    for distance, group in groupby(pairwise(places), lambda pair: pair[1][1] - pair[0][1]):
        run = list(dict.fromkeys(at for pair in group for at, _ in pair))
        if abs(distance) == 1 and len(run) >= _SHORTEST_WALK:
            strides |= dict.fromkeys(run, distance)
    return strides


def _rewritten(block: Block, change: _Change, is_last: bool = False) -> Block:
    items: list[Item] = []
    stretch: list[Step] = []
    for item in block:
        if isinstance(item, Step):
            stretch.append(item)
            continue
        items += change(stretch, False)
        stretch = []
        if isinstance(item, Loop):
            items.append(replace(item, body=_rewritten(item.body, change)))
        else:
            items.append(
                replace(item, then=_rewritten(item.then, change), otherwise=_rewritten(item.otherwise, change))
            )
    return (*items, *change(stretch, is_last))
