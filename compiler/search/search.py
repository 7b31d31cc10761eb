"""Choosing a plan, and a shape for each function, while building as few of them as possible.

Every option starts with a hopeful prediction, made from its estimate and from what its built relatives really cost.
The search takes the combination that looks best, and makes its heaviest guess surer. The first step is to build that
function fully rolled, which is quick; the next, to try the target's variants on the rolled form; the last, to build
the option itself. That goes on until the best combination is wholly real, or until the work allowed is spent.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

from lwcc.compiler import work
from lwcc.compiler.encode.library import Library
from lwcc.compiler.ir.limbs.form import Function, Kind, Space, tables
from lwcc.compiler.ir.machine.padding import Padding
from lwcc.compiler.job import KEY_FUNCTIONS, Goal, Job, Progress
from lwcc.compiler.limbs.prices import Prices
from lwcc.compiler.search.forecast import predict
from lwcc.compiler.search.objective import Objective, Totals
from lwcc.compiler.search.options import TIGHT, Menu, Option, direction, first_variant
from lwcc.compiler.search.padding import expected_padding, linked_padding
from lwcc.compiler.search.plan import Plan
from lwcc.compiler.search.plans import Planner
from lwcc.compiler.search.shared import shared_plans
from lwcc.compiler.search.strategy import Strategy
from lwcc.compiler.search.survey import Survey
from lwcc.compiler.target import UNALIGNED, Routine, Target, Unit

_CIRCUIT_EFFORT = 0.3
_WORK_ALLOWED, _WORK_PER_FUNCTION = 5000, 800  # in limb steps built
_FUNCTIONS_COUNTED = 4
_MOST_LINKED, _MOST_LINKED_IN_BUDGET = 4, 8
_HOPES_IN_BUDGET = (1.25, 0.9)  # times the limit, for a trial that has no subroutines yet; the second if nothing fits
_OVERTIME = 2  # times the work, while nothing built keeps to a budget
_WORTH_A_POINT = 0.9995  # on a front of size against cycles, which would otherwise grow long


@dataclass(frozen=True, eq=False)
class Outcome:
    plan: Plan
    description: str
    choices: dict[str, Option]
    totals: Totals
    unaligned: tuple[Routine, ...] = ()  # the choices built again, if their tables are better left unaligned

    @property
    def routines(self) -> list[Routine]:
        return list(self.unaligned or (option.routine for option in self.choices.values() if option.routine))

    def variant(self, name: str) -> str:
        return UNALIGNED * bool(self.unaligned) + self.choices[name].shape.variant

    @property
    def is_real(self) -> bool:
        return len(self.routines) == len(self.choices)


@dataclass(frozen=True)
class Result:
    unit: Unit
    outcomes: list[Outcome]  # the winner, which may break the limits; then the best of each other arrangement
    tables_overflowed: bool  # some plan lost for its tables in RAM

    @property
    def totals(self) -> Totals:
        return self.outcomes[0].totals


@dataclass(eq=False)
class _Arrangement:
    """A plan, with its modes either fused or calling the block functions."""

    plan: Plan
    menus: dict[str, Menu]
    calls: Counter[str] = field(default_factory=Counter)  # how often each function runs in the job
    saving: float = 0  # what linking took off the sum of the parts
    static_ram: int = 0  # its data paths' tables; and, once it has been linked, padding and any other tables
    padding: int = 0  # of its code: a guess, until it has been linked
    last: tuple[object, Outcome | None] | None = None  # its best outcome, and the figures that gave it


def library_for(job: Job, target: Target, objective: Objective) -> Library:
    prices = Prices(target.traits, target.price, objective.cycles_per_byte)
    in_ram = job.ram_tables and objective.goal is not Goal.RAM and target.traits.ram_is_faster
    space, variant = Space.RAM if in_ram else Space.FLASH, first_variant(target, objective.goal)
    return Library(prices, job.prefix, space, _CIRCUIT_EFFORT * job.effort, variant)


class Search:
    def __init__(
        self, job: Job, target: Target, objective: Objective, progress: Progress, library: Library | None = None
    ) -> None:
        self.job, self.target, self.objective, self.progress = job, target, objective, progress
        self.library = library or library_for(job, target, objective)
        self.survey = Survey(job, self.library)
        self.arrangements: list[_Arrangement] = []
        self.work, self._concluded = 0, False
        self._unaligned: dict[Option, Routine] = {}

    def run(self) -> Result:
        self.progress("trying encodings")
        linked: list[tuple[Outcome, Unit]] = []
        tried: list[Strategy] = []
        for hope in _HOPES_IN_BUDGET if self.job.has_code_budget else (1,):
            promising = self.survey.promising(replace(self.objective, max_code=round(hope * self.objective.max_code)))
            if strategies := [strategy for strategy in promising if strategy not in tried]:
                plans = self.plans(strategies)
                self.arrangements += [arrangement for plan in plans for arrangement in self._arrange(plan)]
                tried += [each for each in strategies if any(plan.strategy.stems_from(each) for plan in plans)]
                linked += self._settle()
            if any(self.objective.allows(outcome.totals) for outcome, _ in linked) or (linked and work.is_short()):
                break
        if self.objective.goal is Goal.SIZE:
            linked += self._without_subroutines(min(outcome.totals.flash for outcome, _ in linked))
        winner, unit = min(linked, key=lambda entry: self.objective.score(entry[0].totals))
        others = [each for _, each in self._ranked(real_only=True) if each.choices != winner.choices]
        overflowed = any(each.static_ram and self._lost_for_ram(outcome, winner) for each, outcome in self._ranked())
        return Result(unit, [winner, *others], overflowed)

    def _without_subroutines(self, to_beat: float) -> list[tuple[Outcome, Unit]]:
        """Linking shares much of two like directions, which no forecast shows. So these plans get their own turn.

        It takes as long as the first, so there is none if that used over half of the work allowed.
        """
        if 2 * self.work > self._work_allowed or work.is_short():
            return []
        everything = self.arrangements
        plain = [each for each in everything if not each.plan.strategy.subroutines]
        hopeful = [each for each in plain if each.plan.rolled_bytes < to_beat]
        if not hopeful or any(self._best(each, real_only=True) for each in plain):
            return []
        self.arrangements = hopeful
        linked = self._settle()
        self.arrangements = everything
        return linked

    def _lost_for_ram(self, outcome: Outcome, winner: Outcome) -> bool:
        score, totals = self.objective.score, outcome.totals
        return totals.ram > self.objective.max_ram and score(totals._replace(ram=0)) < score(winner.totals)

    def _settle(self) -> list[tuple[Outcome, Unit]]:
        """Build and link, until what looks best is real."""
        self.work, self._concluded = 0, False
        linked: dict[tuple[Option, ...], tuple[Outcome, Unit]] = {}
        while len(linked) < (_MOST_LINKED_IN_BUDGET if self.job.has_code_budget else _MOST_LINKED) * self.job.effort:
            arrangement, outcome = self._ranked()[0]
            if self._is_out_of_work():
                arrangement, outcome = self._conclude(arrangement, outcome)
            elif self._make_surer(arrangement, outcome):
                continue
            if tuple(outcome.choices.values()) in linked:
                break
            linked[tuple(outcome.choices.values())] = self._link(arrangement, outcome)
        return list(linked.values())

    def plans(self, strategies: Sequence[Strategy]) -> list[Plan]:
        plans = []
        for plan in Planner(self.survey, self.objective).plans(strategies):
            self.progress(f"planning: {self._describe(plan)}")
            plans.append(plan)
        if self.library.prices.has(Kind.INVOKE) and self.job.is_short_of_code:
            self.progress("looking for subroutines")
            variant = TIGHT if self.job.has_code_budget and TIGHT in self.target.variants else self.library.variant
            plans += list(shared_plans(plans, self.job, self.library, self.objective, variant))
        return plans

    def functions_like(self, model: Outcome, name: str) -> Iterator[Function]:
        """This job's function in the shape that another search chose, from each plan of the same strategy."""
        shape = model.choices[name].shape
        for arrangement in self.arrangements:
            menu = arrangement.menus[name]
            if arrangement.plan.strategy == model.plan.strategy and shape.kernel < len(menu.rollers):
                yield menu.function(shape)

    def _link(self, arrangement: _Arrangement, outcome: Outcome) -> tuple[Outcome, Unit]:
        """Linking pads tables and shares code, so only now is the size exact. The search learns the difference."""
        ways = [self._exact(arrangement, outcome)]
        if self._may_gain_unaligned(ways[0][0]):
            ways.append(self._exact(arrangement, self._with_unaligned_tables(arrangement, outcome)))
        best = min(ways, key=lambda way: self.objective.score(way[0].totals))
        # Under a limit, it goes on to look for code that fits with aligned tables, which are faster.
        (_, code, ram, padding) = (best if self.objective.goal is Goal.SIZE else ways[0])[0].totals
        if code > outcome.totals.code and outcome.choices:
            name, largest = max(outcome.choices.items(), key=lambda entry: entry[1].size)
            arrangement.menus[name].charge(largest.shape.variant, round(code - outcome.totals.code))
        else:
            arrangement.saving += outcome.totals.code - code
        arrangement.static_ram += round(ram - outcome.totals.ram)
        arrangement.padding = round(padding)
        return best

    def _exact(self, arrangement: _Arrangement, outcome: Outcome) -> tuple[Outcome, Unit]:
        unit = self.target.link(outcome.routines)
        padding = linked_padding(self.job, self.target, outcome.plan, unit) if self.job.counts_padding else Padding()
        code = unit.code_bytes + self._flash_keys(outcome.plan)
        ram = outcome.totals.ram + unit.static_ram + padding.ram - arrangement.static_ram
        return replace(outcome, totals=Totals(outcome.totals.cycles, code, ram, padding.flash)), unit

    def _may_gain_unaligned(self, outcome: Outcome) -> bool:
        matters = self.objective.goal is Goal.SIZE or not self.objective.allows(outcome.totals)
        if not (matters and self.job.counts_padding and self.target.traits.page_bytes):
            return False
        return any(table.indexed for table in tables(routine.function for routine in outcome.routines))

    def _with_unaligned_tables(self, arrangement: _Arrangement, outcome: Outcome) -> Outcome:
        """The same shapes, so that this costs one more build of each function and not another search."""
        choices, (cycles, code, ram, _) = outcome.choices, outcome.totals
        for option, aligned in zip(choices.values(), outcome.routines, strict=True):
            if option not in self._unaligned:
                self._unaligned[option] = self.target.build(aligned.function, UNALIGNED + option.shape.variant)
        routines = {name: self._unaligned[option] for name, option in choices.items()}
        cycles += sum(arrangement.calls[name] * (routines[name].cycles - o.cycles) for name, o in choices.items())
        before, after = ({name: each.stack for name, each in built.items()} for built in (choices, routines))
        totals = Totals(cycles, code, ram + _deepest(choices, after) - _deepest(choices, before))
        return Outcome(outcome.plan, f"{outcome.description}, tables unaligned", choices, totals, (*routines.values(),))

    def _is_out_of_work(self) -> bool:
        if work.is_short():
            return True
        if self.job.has_code_budget and self._work_allowed <= self.work < _OVERTIME * self._work_allowed:
            return any(self.objective.allows(outcome.totals) for _, outcome in self._ranked(real_only=True))
        return self.work >= self._work_allowed

    @property
    def _work_allowed(self) -> float:
        # Unrolling gains the last percent slowly, so more functions get no more time for it.
        functions = (
            len(self.job.symbols) if self.job.wants_small_code else min(_FUNCTIONS_COUNTED, len(self.job.symbols))
        )
        return self.job.effort * (_WORK_ALLOWED + _WORK_PER_FUNCTION * functions)

    def _make_surer(self, arrangement: _Arrangement, outcome: Outcome) -> bool:
        """Whether anything was left to find out."""
        by_size = self.objective.goal is Goal.SIZE
        chosen = sorted(outcome.choices.items(), key=lambda entry: -(entry[1].size if by_size else entry[1].cycles))
        for stage in (Menu.first_trial, Menu.variant_trials, Menu.final_trial):
            for name, option in chosen:
                if trials := stage(arrangement.menus[name], option):
                    for trial in trials:
                        self._build(arrangement.menus[name], trial)
                    return True
        return False

    def _conclude(self, arrangement: _Arrangement, outcome: Outcome) -> tuple[_Arrangement, Outcome]:
        """Build the favourite once, and then choose among what is real."""
        if not self._concluded:
            self._concluded = True
            for name, option in outcome.choices.items():
                menu = arrangement.menus[name]
                for trial in [*menu.final_trial(option), *menu.doubled_trial(option)]:
                    self._build(menu, trial)
        return self._ranked(real_only=True)[0]

    def _describe(self, plan: Plan) -> str:
        return plan.strategy.describe(bool(self.survey.boxes))

    def _arrange(self, plan: Plan) -> Iterator[_Arrangement]:
        def menu(name: str, calls: bool = False) -> Menu:
            return Menu(self.job, self.target, self.library, plan, name, calls)

        names = [name for name in self.job.symbols if direction(name) in plan.kernels]
        fused = {name: menu(name) for name in names}
        static_ram = sum(len(table.content) for table in plan.tables if table.space is Space.RAM)
        padding = expected_padding(self.job, self.target, plan)
        yield _Arrangement(plan, fused, Counter(self.job.times or names), static_ram=static_ram, padding=padding)
        users = Counter(direction(name) for name in names if name not in KEY_FUNCTIONS)
        if shared := [name for name, count in users.items() if count > 1]:
            menus = {name: fused.get(name) or menu(name) for name in shared}
            arrangement = _Arrangement(plan, menus, Counter(names), static_ram=static_ram, padding=padding)
            for name in names:
                calls = name not in shared and direction(name) in shared
                arrangement.menus[name] = menu(name, calls=True) if calls else fused[name]
                arrangement.calls[direction(name)] += fused[name].blocks * calls
            yield arrangement

    def _build(self, menu: Menu, option: Option) -> None:
        self.progress(f"building {menu.name}: {option.shape}")
        if menu.build(option):
            self.work += option.work

    def _ranked(self, real_only: bool = False) -> list[tuple[_Arrangement, Outcome]]:
        options = sum(len(menu.options) for each in self.arrangements for menu in each.menus.values())
        work.spend(work.Stage.CODE, 10 * options)
        if not real_only:
            predict(dict.fromkeys(menu for each in self.arrangements for menu in each.menus.values()))
        found = [(each, outcome) for each in self.arrangements if (outcome := self._remembered_best(each, real_only))]
        return sorted(found, key=lambda entry: (self.objective.score(entry[1].totals), not entry[1].is_real))

    def _remembered_best(self, arrangement: _Arrangement, real_only: bool) -> Outcome | None:
        options = (option for menu in arrangement.menus.values() for option in menu.options)
        state = (
            real_only,
            arrangement.saving,
            arrangement.static_ram,
            arrangement.padding,
            [(o.cycles, o.size, o.stack, o.work) for o in options],
        )
        if arrangement.last is None or arrangement.last[0] != state:
            arrangement.last = state, self._best(arrangement, real_only)
        return arrangement.last[1]

    def _best(self, arrangement: _Arrangement, real_only: bool) -> Outcome | None:
        plan, objective = arrangement.plan, self.objective
        offers = {
            name: [option for option in menu.options if option.routine or not real_only]
            for name, menu in arrangement.menus.items()
        }
        if not all(offers.values()):
            return None
        fixed_code = sum(len(table.content) for table in plan.tables) + self._flash_keys(plan) - arrangement.saving
        fixed_code += sum(self.target.build(each.function, each.variant).size for each in plan.subroutines)
        fixed_ram = arrangement.static_ram + (0 if self.job.keys_in_flash else plan.keys_bytes)
        # A function that the modes call has their frames above its own.
        above = Counter[str]()
        for name, options in offers.items():
            if options[0].shape.calls:
                above[direction(name)] = max(above[direction(name)], min(option.stack for option in options))
        least = max((above[name] + min(o.stack for o in options) for name, options in offers.items()), default=0)
        room = least if objective.goal is Goal.RAM else max(least, objective.max_ram - fixed_ram)

        front: list[tuple[float, float, tuple[Option, ...]]] = [(fixed_code, 0, ())]
        for name, options in offers.items():
            times = arrangement.calls[name]
            fitting = _pareto([(o.size, o.cycles * times, (o,)) for o in options if above[name] + o.stack <= room])
            front = _pareto([(s + t, c + d, chosen + one) for s, c, chosen in front for t, d, one in fitting])
        padding = arrangement.padding
        code, cycles, chosen = min(front, key=lambda p: objective.score(Totals(p[1], max(1, p[0]), 0, padding)))
        choices = dict(zip(offers, chosen, strict=True))
        totals = Totals(cycles, code, fixed_ram + _deepest(choices, {n: o.stack for n, o in choices.items()}), padding)
        return Outcome(plan, self._describe(plan), choices, totals)

    def _flash_keys(self, plan: Plan) -> int:
        return plan.keys_bytes * len(plan.kernels) if self.job.keys_in_flash else 0


def _deepest(choices: Mapping[str, Option], stacks: Mapping[str, int]) -> int:
    return max((stacks[n] + (stacks[direction(n)] if o.shape.calls else 0) for n, o in choices.items()), default=0)


def _pareto(points: list[tuple[float, float, tuple[Option, ...]]]) -> list[tuple[float, float, tuple[Option, ...]]]:
    front: list[tuple[float, float, tuple[Option, ...]]] = []
    for point in sorted(points, key=itemgetter(0, 1)):
        if not front or point[1] < _WORTH_A_POINT * front[-1][1]:
            front.append(point)
    return front
