"""The shapes that one function can take under one plan: estimated at first, and built when they look worth it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from lwcc.compiler import work
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import Function, Kind, steps, tables
from lwcc.compiler.job import DECRYPTING, KEY_FUNCTIONS, Goal, Job
from lwcc.compiler.limbs.addressing import choose_addressing
from lwcc.compiler.limbs.kernel import Kernel
from lwcc.compiler.limbs.lanes import first_lanes, side_by_side
from lwcc.compiler.limbs.likeness import likeness
from lwcc.compiler.limbs.reroll import Rolling
from lwcc.compiler.modes.block import Composer, Core, block_count, lanes_filled, message_bytes, passes
from lwcc.compiler.search.plan import Plan
from lwcc.compiler.search.strategy import Shape
from lwcc.compiler.target import Price, Routine, Target

SMALL, TIGHT, LEAN = "small", "tight", "lean"
_FIRST_VARIANT = {Goal.SIZE: SMALL, Goal.RAM: LEAN}
_MOST_WORK_TO_VARY = 1500
_MOST_WORK_TO_DOUBLE = 400
_TYPICAL_CODE = 500
_WORK_PER_BYTE = 60  # of building
_MOST_UNROLLED_WHEN_THRIFTY = 2
_HOPE_FOR_LINKING = 0.95  # of the size of small routines, which may share code
_UNSEEN_GAIN = 1.05
_MOST_OVERESTIMATED = 2
_SPARE_REGISTERS = 5  # for cursors, a counter, a round key and a temporary


def direction(name: str) -> str:
    """The kernel that a function is made from."""
    return name if name in KEY_FUNCTIONS else "decrypt" if name in DECRYPTING else "encrypt"


def first_variant(target: Target, goal: Goal) -> str:
    return next((variant for variant in target.variants if variant == _FIRST_VARIANT.get(goal)), target.variants[0])


@dataclass(eq=False)
class Option:
    shape: Shape
    estimate: Price  # of the kernel's work in one call
    routine: Routine | None = None
    cycles: float = 0  # real once it is built, and predicted until then
    size: float = 0  # with the tables that are its own
    stack: int = 0
    work: int = 0  # that building it took, in steps


class Menu:
    """One function's options.

    As a rule they are all in one variant, and the best variant for a family is found on its smallest member. Within a
    budget of code no variant is the best, since each may be the fastest that fits. They are then all on the menu.
    """

    def __init__(self, job: Job, target: Target, library: Library, plan: Plan, name: str, calls: bool = False) -> None:
        self.job, self.target, self.library, self.plan, self.name = job, target, library, plan, name
        self.rollers = plan.kernels[direction(name)]
        self.blocks = block_count(job, name)
        self.variant = first_variant(target, job.goal)
        self._varied: set[Hashable] = set()
        self._padding = Counter[str]()  # what linking has added, by variant
        shapes = [Shape(Rolling(1), self.variant, calls=True)] if calls else list(self._shapes())
        self.options = [Option(shape, self._estimate(shape)) for shape in shapes]
        if job.max_code is not None:
            most = max(_MOST_OVERESTIMATED * job.max_code, min(option.estimate.size for option in self.options))
            self.options = [option for option in self.options if option.estimate.size <= most]
        least = min(option.estimate.size for option in self.options)
        self.options = [
            option
            for option in self.options
            if option.estimate.size == least or not work.is_short(_WORK_PER_BYTE * option.estimate.size)
        ]

    def build(self, option: Option) -> bool:
        """Whether it took any work. Different plans and shapes often come to the same function."""
        function, variant = self.function(option.shape), option.shape.variant
        known = self.library.remembered(likeness(function), dict[str, Routine])
        if is_new := variant not in known:
            _spend_on(function, self.target)
            known[variant] = self.target.build(function, variant)
        routine = option.routine = known[variant]
        own = [table for table in tables([function]) if table not in self.plan.tables]
        option.cycles, option.stack = routine.cycles, routine.stack
        option.size = routine.size + sum(len(table.content) for table in own) + self._padding[variant]
        if self.job.has_code_budget and variant in (SMALL, TIGHT) and len(self.job.symbols) > 1:
            option.size -= round((1 - _HOPE_FOR_LINKING) * routine.size)
        option.work = sum(1 for _ in steps(function.body))
        return is_new

    def charge(self, variant: str, padding: int) -> None:
        self._padding[variant] += padding
        for option in self.options:
            option.size += padding * (option.shape.variant == variant)

    def family(self, shape: Shape) -> Hashable:
        """Shapes of one family differ little in what they add to their estimates."""
        manner = shape.rolling.nested, shape.rolling.tails, shape.variant
        return shape.kernel, shape.lanes, self.job.has_code_budget and manner

    def first_trial(self, option: Option) -> list[Option]:
        """The smallest of its family, unless one has been built."""
        family = self._family(option)
        if any(each.routine for each in family):
            return []
        smallest = min(family, key=lambda each: each.estimate.size)
        return [option if self.job.has_code_budget and option.estimate.size < 2 * smallest.estimate.size else smallest]

    def variant_trials(self, option: Option) -> list[Option]:
        """Once for each family: shapes that differ from its first in ways that estimates cannot tell apart."""
        if self.family(option.shape) in self._varied:
            return []
        self._varied.add(self.family(option.shape))
        first = next(each for each in self._family(option) if each.routine)
        shape = first.shape
        useless = (shape.variant, TIGHT, *[SMALL] * (not self.job.wants_small_code))
        variants = () if self.job.has_code_budget else self.target.variants
        shapes = [replace(shape, variant=variant) for variant in variants if variant not in useless]
        if self.name == "cbc_decrypt":
            shapes.append(replace(shape, chain_in_registers=not shape.chain_in_registers))
        if not shape.calls and any(
            step.kind in (Kind.MACRO, Kind.SUBSTITUTE) for step in self.rollers[shape.kernel].steps
        ):
            shapes.append(replace(shape, unrolled_products=True))
        added = [Option(shape, first.estimate) for shape in shapes if first.work < _MOST_WORK_TO_VARY * self.job.effort]
        self.options += added
        return added

    def final_trial(self, option: Option) -> list[Option]:
        """The option itself, in the manner that has done best in its family."""
        if option.routine:
            return []
        if built := [each for each in self._family(option) if each.routine]:
            best = min(built, key=self._merit)
            option.shape = replace(best.shape, rolling=option.shape.rolling)
        return [option]

    def doubled_trial(self, option: Option) -> list[Option]:
        """For speed, a rolled loop unrolled once. That often saves the moves at its end, which no estimate shows."""
        if self.job.wants_small_code or option.shape.rolling != Rolling(1) or option.work > _MOST_WORK_TO_DOUBLE:
            return []
        doubled = (each for each in self._family(option) if each.shape.rolling == Rolling(2))
        return [trial for each in doubled for trial in self.final_trial(each)]

    def _family(self, option: Option) -> list[Option]:
        return [each for each in self.options if self.family(each.shape) == self.family(option.shape)]

    def _merit(self, option: Option) -> tuple[float, float]:
        slower, larger = option.cycles / option.estimate.cycles, option.size - option.estimate.size
        match self.job.goal:
            case Goal.SIZE:
                return larger, slower
            case Goal.RAM:
                return option.stack, slower
            case Goal.BALANCED:
                return slower * (1 + larger / (_TYPICAL_CODE + option.size)), larger
            case Goal.SPEED:  # rolled code hides some of the fastest variant's gains
                return slower * (1 if option.shape.variant == self.variant else _UNSEEN_GAIN), larger

    def _shapes(self) -> Iterator[Shape]:
        for number, roller in enumerate(self.rollers):
            state, registers = len(roller.kernel.inputs), self.target.traits.registers
            roomy = 2 * state + _SPARE_REGISTERS <= registers
            pairs = roomy and self._interleaved == 1 and lanes_filled(self.job, self.name, 2) == 2
            for lanes in (1, 2) if pairs and self.job.goal is not Goal.SIZE else (1,):
                chained = self.name == "cbc_decrypt" and (2 + lanes) * state + _SPARE_REGISTERS <= registers
                for rolling in roller.choices(nested=self.job.wants_small_code and not work.is_short()):
                    for variant in self._variants(rolling):
                        yield Shape(rolling, variant, number, lanes, chain_in_registers=chained)

    def _variants(self, rolling: Rolling) -> list[str]:
        if not self.job.has_code_budget or rolling.unroll > _MOST_UNROLLED_WHEN_THRIFTY:
            return [self.variant]
        return [variant for variant in self.target.variants if variant != LEAN or self.job.max_ram is not None]

    @property
    def _interleaved(self) -> int:
        rows = self.plan.strategy.rows
        return rows.blocks if rows and self.name not in KEY_FUNCTIONS else 1

    def _estimate(self, shape: Shape) -> Price:
        if shape.calls:
            return Price(self.blocks * self.job.block_bytes, 0)
        roller = self.rollers[shape.kernel]
        cycles, size = roller.estimate(shape.rolling)
        if shape.lanes > 1:
            loads = self.library.prices.estimate(step for step in roller.steps if step.kind is Kind.LOAD)
            flat = roller.estimate(Rolling(0))
            cycles = flat.cycles - loads.cycles + (loads.cycles + cycles - flat.cycles) / shape.lanes
            size *= shape.lanes - (shape.lanes - 1) * loads.size / max(1, flat.size)
        if self._needs_single_blocks(shape):
            size += roller.estimate(Rolling(1)).size
        own = dict.fromkeys(step.data for step in roller.steps if step.data and step.data not in self.plan.tables)
        cycles, size = cycles * roller.crowding, size * roller.crowding
        runs = passes(self.job, self.name, self._interleaved) if self._interleaved > 1 else self.blocks
        return Price(1 + cycles * runs, size + sum(len(table.content) for table in own))

    def _together(self, shape: Shape) -> int:
        """How many blocks its main kernel takes."""
        return lanes_filled(self.job, self.name, shape.lanes * self._interleaved)

    def _needs_single_blocks(self, shape: Shape) -> bool:
        """Whether it has a second kernel, for what is left over."""
        lanes = self._together(shape)
        return lanes > 1 and (
            self.job.length is None or message_bytes(self.job, self.name) % (lanes * self.job.block_bytes) > 0
        )

    def _core(self, shape: Shape) -> Core:
        if shape.calls:
            return Core({}, symbol(self.job, direction(self.name)))
        roller, lanes = self.rollers[shape.kernel], self._together(shape)

        def kernel(rolling: Rolling, blocks: int) -> Kernel:
            return first_lanes(roller.finished(rolling, shape.unrolled_products), self._interleaved, blocks)

        kernels = {lanes: side_by_side(kernel(shape.rolling, lanes), shape.lanes)}
        return Core(kernels | {1: kernel(Rolling(1), 1)} if self._needs_single_blocks(shape) else kernels)

    def function(self, shape: Shape) -> Function:
        name, core = self.name, self._core(shape)
        composer = Composer(self.job, self.library, name, symbol(self.job, name))
        match name:
            case "key_schedule" | "tweak_schedule":
                function = composer.key_schedule(core.kernels[1])
            case "invert_keys":
                function = composer.invert_keys(core.kernels[1])
            case "cbc_encrypt":
                function = composer.cbc_encrypt(core)
            case "cbc_decrypt":
                function = composer.cbc_decrypt(core, shape.chain_in_registers)
            case "ctr":
                function = composer.ctr(core)
            case _:
                function = composer.block(core)
        return replace(function, body=choose_addressing(function.body, self.library.prices))


def _spend_on(function: Function, target: Target) -> None:
    """Register allocation counts its own work, which is refused here already if it must come to too much."""
    limbs = sum(max(1, len(step.results)) for step in steps(function.body))
    is_assembly = target.language == "asm"
    work.foresee(work.Stage.CODE, 200 * limbs * is_assembly)
    work.spend(work.Stage.CODE, (120 if is_assembly else 50) * limbs)


def symbol(job: Job, name: str) -> str:
    return job.symbols.get(name, f"{job.prefix}_{name}_block")
