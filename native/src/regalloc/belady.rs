//! Spilling one block: when the registers are full, the value that is needed last leaves them.
//!
//! That is Belady's rule, bent towards values that leave for nothing: constants, which are rematerialised, and those
//! that are in the frame already. Where the machine has memory operands, a value that would be touched only once or
//! twice before it had to leave again is used, or updated, in its slot.
//!
//! A phi that lives in the frame has a slot of its own. Where one merely moves to another's slot, as in a shift
//! register, it does so as soon as that slot is vacant, so that its own is vacant in time for whatever goes there.

use std::cmp::Reverse;

use super::collections::{distinct, occurrences, present, ListMap, Map, Set, NEVER, NONE};
use super::ir::{renamed, DoesNotFit, Fit, Node, Op, Region, Source, Transfer, Values};
use super::op_info::{OpInfo, Role};

pub struct Spilled<T> {
    pub code: T,
    /// In cycles.
    pub cost: i64,
    /// Values that are in the slots of earlier ones.
    pub aliases: Map<usize, usize>,
}

/// What all blocks of one attempt at spilling share.
pub struct Spiller<'a> {
    pub values: &'a mut Values,
    pub limit: usize,
    pub pushes: bool,
    /// The inner regions, spilled already.
    pub regions: Map<usize, Spilled<Region>>,
}

pub struct Belady<'a, 'b> {
    spiller: &'a mut Spiller<'b>,
    /// The values in registers, and when each is next needed in one.
    registers: ListMap,
    future: NextUses,
    frame: FrameContents,
    shifts: SlotShifts,
    stack: Vec<usize>,
    /// Where in the output the last push or pop ends.
    stack_moved: usize,
    touched: Set<usize>,
    evicted_unused: Set<usize>,
    /// Where in the output a value was last used, if a tie made a copy of it.
    last_tie: Map<usize, usize>,
    early_stores: Map<usize, Vec<Node>>,
    out: Vec<Node>,
    cost: i64,
}

#[derive(Default)]
struct NextUses {
    now: usize,
    /// When each value is needed in a register, latest first.
    uses: Map<usize, Vec<usize>>,
    /// In a register or in its slot.
    needed_until: Map<usize, usize>,
    /// The result that takes over a dying value's register.
    heirs: Map<usize, usize>,
}

impl NextUses {
    fn next(&self, value: usize) -> usize {
        *self.uses.get(&value).and_then(|uses| uses.last()).unwrap_or(&NEVER)
    }

    fn is_live(&self, value: usize) -> bool {
        self.needed_until.get(&value).is_some_and(|&until| until > self.now)
    }

    /// How often a value's register would be used before the horizon, counting up to 3.
    fn touches(&self, value: usize, horizon: usize) -> usize {
        self.uses.get(&value).map_or(0, |uses| uses.iter().rev().take(3).filter(|&&when| when < horizon).count())
    }

    fn touches_with_heirs(&self, mut value: usize, horizon: usize) -> usize {
        let mut count = 0;
        while count < 3 && value != NONE && self.touches(value, horizon) > 0 {
            count += self.touches(value, horizon);
            value = *self.heirs.get(&value).unwrap_or(&NONE);
        }
        count
    }
}

#[derive(Default)]
struct FrameContents {
    stored: Set<usize>,
    /// Stored before the region, if that turns out to be needed; and those for which it has.
    invariants: Set<usize>,
    borrowed: Set<usize>,
    variables: Set<usize>,
    aliases: Map<usize, usize>,
    /// Values whose slots their heirs have taken over.
    updated: Set<usize>,
    /// The new slots of values that have moved.
    moved: Map<usize, usize>,
}

impl FrameContents {
    fn slot(&mut self, value: usize) -> usize {
        if self.invariants.contains(&value) {
            self.borrowed.insert(value);
        }
        renamed(&self.moved, value)
    }
}

#[derive(Default)]
struct SlotShifts {
    /// The variable in the frame whose next value this is.
    goals: Map<usize, usize>,
    /// The reverse, where the next value is another variable in the frame.
    successors: Map<usize, usize>,
    /// Variables whose slots such a value could move to now.
    vacant: Vec<usize>,
    /// Values that will make that move when they are next loaded.
    awaited: Set<usize>,
    /// When the next value of a variable is computed.
    wanted_at: Map<usize, usize>,
}

/// The (variable, next) of each changing phi that is kept in the frame.
fn framed(region: &Region, arm: usize, in_register: &[bool]) -> Vec<(usize, usize)> {
    let phis = region.phis.iter().zip(in_register).filter(|(phi, &inside)| phi.changes && !inside);
    phis.map(|(phi, _)| (phi.variables[arm], phi.nexts[arm])).collect()
}

impl<'a, 'b> Belady<'a, 'b> {
    #[rustfmt::skip]
    pub fn new(spiller: &'a mut Spiller<'b>) -> Self {
        let (registers, future, frame, shifts, stack, touched, evicted_unused, last_tie, early_stores, out) =
            Default::default();
        Self {
            spiller, registers, future, frame, shifts, stack, touched, evicted_unused, last_tie, early_stores, out,
            stack_moved: 0, cost: 0,
        }
    }

    /// Start an arm with some phis in registers, and the others not. `soonest` is when each is first needed.
    pub fn enter(&mut self, region: &Region, arm: usize, in_register: &[bool], soonest: &[usize]) {
        let end = region.arms[arm].len();
        for (at, phi) in region.phis.iter().enumerate() {
            let (variable, next) = (phi.variables[arm], phi.nexts[arm]);
            if in_register[at] || region.control.is_loop {
                let uses = self.future.uses.entry(next).or_default();
                uses.push(if in_register[at] { end } else { end + 1 + soonest[at] });
                uses.sort_by_key(|&when| Reverse(when));
            }
            self.future.needed_until.insert(next, end);
            if phi.changes {
                self.frame.variables.insert(variable);
            } else if !self.spiller.pushes && !self.is_constant(phi.initial) {
                self.frame.invariants.insert(phi.initial);
            }
            if in_register[at] && region.live_in[arm].contains(&variable) {
                *self.registers.at(variable) = NEVER;
            }
        }
        let framed = framed(region, arm, in_register);
        self.frame.stored = self.frame.invariants.iter().copied().chain(framed.iter().map(|pair| pair.0)).collect();
        self.shifts.goals = framed.iter().map(|&(variable, next)| (next, variable)).collect();
        // An inner region would not know of a move between slots.
        if region.arms[arm].iter().all(|node| node.op().is_some()) {
            for next in distinct(framed.iter().map(|pair| pair.1)) {
                let variable = self.shifts.goals[&next];
                if next != variable && framed.iter().any(|pair| pair.0 == next) {
                    self.shifts.successors.insert(variable, next);
                    self.shifts.vacant.push(variable);
                }
            }
        }
    }

    /// Whether a phi's register was of use at the start of the arm, and it has one at the end.
    pub fn has_kept(&self, variable: usize, next: usize) -> bool {
        self.registers.has(next) && !self.evicted_unused.contains(&variable)
    }

    /// End an arm. Returns the invariants that it expects to find in the frame.
    pub fn leave(&mut self, region: &Region, arm: usize, in_register: &[bool]) -> Fit<Set<usize>> {
        let mut transfers = framed(region, arm, in_register);
        transfers.retain(|pair| pair.1 != NONE);
        let held = present(region.phis.iter().zip(in_register).filter(|each| *each.1).map(|each| each.0.nexts[arm]));
        self.registers.0.retain(|(value, _)| held.contains(value) || transfers.iter().any(|pair| pair.1 == *value));
        self.cross_edge(&held, &transfers)?;
        self.stack.is_empty().then(|| self.frame.borrowed.clone()).ok_or(DoesNotFit)
    }

    pub fn finish(mut self) -> Spilled<Vec<Node>> {
        let mut code = Vec::new();
        for (index, node) in self.out.into_iter().enumerate() {
            code.extend(self.early_stores.remove(&index).into_iter().flatten().chain([node]));
        }
        Spilled { code, cost: self.cost, aliases: self.frame.aliases }
    }

    pub fn run(&mut self, body: &[Node]) -> Fit {
        self.look_ahead(body);
        self.registers.0.iter_mut().for_each(|(value, when)| *when = self.future.next(*value));
        self.shifts.vacant.retain(|variable| !self.future.needed_until.contains_key(variable));
        for node in body {
            match node {
                Node::Region(region) => self.region(region.control.id)?,
                // A constant is made when it is first needed.
                Node::Op(op) if op.info.is_rematerialisable => self.cost -= self.cycles(op),
                Node::Op(op) => {
                    self.op(op)?;
                    self.shift_slots(op, body.len());
                }
            }
            self.future.now += 1;
        }
        Ok(())
    }

    fn look_ahead(&mut self, body: &[Node]) {
        let future = &mut self.future;
        for (index, node) in body.iter().enumerate().rev() {
            let values = match node {
                Node::Region(region) => {
                    let region = &self.spiller.regions[&region.control.id].code;
                    region
                        .in_frame
                        .iter()
                        .for_each(|(phi, _)| _ = future.needed_until.entry(phi.initial).or_insert(index));
                    region.initials()
                }
                Node::Op(op) => {
                    let goals = op.defs.iter().filter_map(|value| self.shifts.goals.get(value));
                    self.shifts.wanted_at.extend(goals.map(|&variable| (variable, index)));
                    if let Some(&(d, u)) = op.info.ties.first() {
                        let overwritten = if op.info.commuted.is_some() { &op.uses[..2] } else { &op.uses[u..=u] };
                        let dying = overwritten.iter().filter(|value| op.dying.contains(value));
                        future.heirs.extend(dying.map(|&value| (value, op.defs[d])));
                    }
                    op.uses.clone()
                }
            };
            for value in values {
                future.uses.entry(value).or_default().push(index);
                future.needed_until.entry(value).or_insert(index);
            }
        }
    }

    fn is_constant(&self, value: usize) -> bool {
        self.spiller.values.constants.contains_key(&value)
    }

    fn cycles(&self, op: &Op) -> i64 {
        let machine = &self.spiller.values.machine;
        match op.info.role {
            Role::Store => machine.frame_cycles.0,
            Role::Load => machine.frame_cycles.1,
            Role::Push => machine.stack_cycles.0,
            Role::Pop => machine.stack_cycles.1,
            _ => op.info.opcode.as_ref().map_or(0, |opcode| opcode.cycles),
        }
    }

    fn hold(&mut self, value: usize) {
        *self.registers.at(value) = self.future.next(value);
    }

    fn pass_uses(&mut self, values: &[usize]) {
        for &value in values {
            self.future.uses.entry(value).or_default().pop();
            self.touched.insert(value);
            if self.registers.has(value) {
                self.hold(value);
                self.last_tie.remove(&value);
            }
        }
    }

    fn op(&mut self, original: &Op) -> Fit {
        let op = self.folded(original).unwrap_or_else(|| original.clone());
        let (info, uses) = (&op.info, &op.uses);
        uses.iter().try_for_each(|&value| self.reload(value, uses, &op.source))?;
        self.pass_uses(&original.uses);
        let mut dying = distinct(uses.iter().copied().filter(|&value| !self.future.is_live(value)));
        while self.registers.len() + info.demand(uses, &dying) > self.spiller.limit + dying.len() {
            let mut victim = self.victim(&dying)?;
            // An operand's leaving helps only if a result can then have its register.
            if uses.contains(&victim)
                && info.demand(uses, &[&dying[..], &[victim]].concat()) > info.demand(uses, &dying)
                && self.registers.len() > distinct(uses).len()
            {
                victim = self.victim(uses)?;
            }
            self.save(victim, &op.source)?;
            match uses.contains(&victim) {
                true => dying.push(victim),
                false => _ = self.registers.remove(victim),
            }
        }
        dying.extend(original.uses.iter().filter(|&&value| !self.future.is_live(value)));
        self.registers.0.retain(|(value, _)| !dying.contains(value));
        let copied = info.ties.iter().map(|tie| uses[tie.1]).filter(|&value| self.registers.has(value));
        self.last_tie.extend(copied.map(|value| (value, self.out.len())));
        for &value in &op.defs {
            if self.future.is_live(value) {
                self.hold(value);
            }
        }
        self.out.push(Node::Op(op));
        Ok(())
    }

    fn shift_slots(&mut self, op: &Op, end: usize) {
        for value in &op.uses {
            let is_gone = !self.future.is_live(*value) && !self.frame.updated.contains(value);
            if self.shifts.awaited.remove(value) {
                self.shifts.vacant.push(self.shifts.goals[value]);
            } else if is_gone && self.shifts.successors.contains_key(value) {
                self.shifts.vacant.push(*value);
            }
        }
        while self.registers.len() < self.spiller.limit {
            let Some(variable) = self.shifts.vacant.pop() else { break };
            let successor = self.shifts.successors.get(&variable);
            let Some(&value) = successor.filter(|value| !self.frame.moved.contains_key(value)) else { continue };
            // Waiting until it is loaded anyway saves a load, unless a result needs its slot before then.
            let is_held = self.registers.has(value);
            if !is_held && self.future.next(value) < *self.shifts.wanted_at.get(&value).unwrap_or(&end) {
                self.shifts.awaited.insert(value);
                continue;
            }
            let (to, machine) = (self.spiller.values.fresh(NONE), self.spiller.values.machine.clone());
            if is_held {
                self.emit(Op::store(&machine, to, value), &op.source);
            } else {
                self.transfer(vec![Transfer { to, slot: value, value: NONE, coalesces: false }]);
                self.cost += machine.frame_cycles.0 + machine.frame_cycles.1;
            }
            self.frame.moved.insert(value, to);
            self.shifts.vacant.push(value);
        }
    }

    fn victim(&self, spared: &[usize]) -> Fit<usize> {
        let distance = |&(value, when): &(usize, usize)| {
            let bias = if self.is_constant(value) { 4 } else { 1 + usize::from(self.frame.stored.contains(&value)) };
            Reverse((when - self.future.now) * bias)
        };
        let candidates =
            self.registers.pairs().filter(|(value, when)| !spared.contains(value) && *when >= self.future.now);
        candidates.min_by_key(distance).map(|pair| pair.0).ok_or(DoesNotFit)
    }

    /// Make sure that a value can be had again without its register.
    fn save(&mut self, value: usize, reason: &Source) -> Fit {
        if !self.touched.contains(&value) {
            self.evicted_unused.insert(value);
        }
        if self.is_constant(value) || self.frame.stored.contains(&value) {
            return Ok(());
        }
        if !self.spiller.pushes {
            self.store(value, reason);
        } else if self.spiller.values.machine.has_pushes {
            self.stack.push(value);
            let push = Op::pseudo(Role::Push, &self.spiller.values.machine, &[], &[value]);
            self.stack_moved = self.put(push, reason, self.stack_moved);
        } else {
            return Err(DoesNotFit);
        }
        Ok(())
    }

    fn store(&mut self, value: usize, reason: &Source) {
        self.frame.stored.insert(value);
        let store = Op::store(&self.spiller.values.machine, self.frame.slot(value), value);
        self.put(store, reason, 0);
    }

    /// Emit a store or a push, and say where. Ahead of the value's last use, it spares that use a copy.
    fn put(&mut self, store: Op, reason: &Source, earliest: usize) -> usize {
        let Some(index) = self.last_tie.remove(&store.uses[0]).filter(|&index| index >= earliest) else {
            self.emit(store, reason);
            return self.out.len();
        };
        self.cost += self.cycles(&store);
        self.early_stores.entry(index).or_default().push(Node::Op(store));
        index
    }

    fn emit(&mut self, op: Op, reason: &Source) {
        self.cost += self.cycles(&op);
        self.out.push(Node::Op(Op { source: op.source.or(reason.clone()), ..op }));
    }

    fn transfer(&mut self, transfers: Vec<Transfer>) {
        self.out.push(Node::Op(Op { transfers, ..Op::pseudo(Role::SlotCopy, &self.spiller.values.machine, &[], &[]) }));
    }

    fn make_room(&mut self, count: usize, spared: &[usize], reason: &Source) -> Fit {
        while self.registers.len() + count > self.spiller.limit {
            let victim = self.victim(spared)?;
            self.save(victim, reason)?;
            self.registers.remove(victim);
        }
        Ok(())
    }

    fn reload(&mut self, value: usize, spared: &[usize], reason: &Source) -> Fit {
        while !self.registers.has(value) {
            if let Some(recipe) = self.spiller.values.constants.get(&value).cloned() {
                self.registers.0.retain(|(half, _)| !recipe.defs.contains(half));
                self.make_room(recipe.defs.len(), spared, reason)?;
                let wanted = recipe.defs.iter().filter(|&half| *half == value || spared.contains(half));
                wanted.for_each(|&half| self.hold(half));
                self.emit(recipe, reason);
            } else if self.spiller.pushes {
                if self.registers.len() == self.spiller.limit {
                    let constant =
                        self.registers.keys().find(|&held| self.is_constant(held) && !spared.contains(&held));
                    self.registers.remove(constant.ok_or(DoesNotFit)?);
                }
                let top = self.stack.pop().ok_or(DoesNotFit)?;
                self.emit(Op::pseudo(Role::Pop, &self.spiller.values.machine, &[top], &[]), reason);
                self.hold(top);
                self.stack_moved = self.out.len();
            } else {
                self.make_room(1, spared, reason)?;
                let load = Op::load(&self.spiller.values.machine, value, self.frame.slot(value));
                self.emit(load, reason);
                self.hold(value);
            }
        }
        Ok(())
    }

    /// Get ready for an edge, with some values in registers and each other in the slot of its variable.
    fn cross_edge(&mut self, held: &[usize], transfers: &[(usize, usize)]) -> Fit {
        for &(_, value) in transfers {
            if self.is_constant(value) && !self.frame.stored.contains(&value) {
                // Other blocks may store the same constant.
                self.frame.moved.insert(value, self.spiller.values.fresh(NONE));
                self.reload(value, &[], &None)?;
                self.store(value, &None);
            }
        }
        held.iter().try_for_each(|&value| self.reload(value, held, &None))?;
        if transfers.is_empty() {
            return Ok(());
        }
        self.make_room(1, held, &None)?;
        let (frame, (store, load), mut moves) = (&mut self.frame, self.spiller.values.machine.frame_cycles, Vec::new());
        for &(to, value) in transfers {
            let is_held = self.registers.has(value);
            let in_slot = frame.stored.contains(&value) && !(is_held && frame.invariants.contains(&value));
            let slot = if in_slot { frame.slot(value) } else { NONE };
            moves.push(Transfer { to, slot, value: if is_held { value } else { NONE }, coalesces: true });
            let origin = frame.moved.get(&value).copied().unwrap_or(renamed(&frame.aliases, value));
            if !in_slot || (origin != to && (frame.variables.contains(&origin) || frame.invariants.contains(&origin))) {
                self.cost += if is_held { store } else { store + load };
            }
        }
        self.transfer(moves);
        Ok(())
    }

    fn region(&mut self, id: usize) -> Fit {
        let spilled = &self.spiller.regions[&id];
        let region = spilled.code.clone();
        self.cost += spilled.cost;
        self.frame.aliases.extend(&spilled.aliases);
        let (mut held, mut transfers) = (region.initials(), Vec::new());
        for (phi, slot) in region.in_frame.iter().filter(|(phi, _)| phi.initial != NONE) {
            if phi.changes {
                transfers.push((*slot, phi.initial));
                continue;
            }
            let own = self.frame.slot(phi.initial);
            if !self.frame.stored.contains(&own) {
                self.store(phi.initial, &None);
            }
        }
        if self.spiller.pushes {
            held.iter().try_for_each(|&value| self.reload(value, &held, &None))?;
        }
        self.pass_uses(&held);

        // What is live through the region leaves the registers if it must, or if it is cheaper to make again.
        let is_read = |value| region.phis.iter().any(|phi| !phi.changes && phi.initial == value);
        let mut through: Vec<_> =
            self.registers.pairs().filter(|&(v, _)| !is_read(v) && self.future.is_live(v)).collect();
        through.sort_by_key(|pair| Reverse(pair.1));
        let (mut leaving, mut staying): (Vec<_>, Vec<_>) =
            through.into_iter().partition(|&(value, when)| self.is_constant(value) || when == NEVER);
        staying.sort_by_key(|(value, _)| !self.frame.stored.contains(value));
        let excess = (staying.len() + region.pressure).saturating_sub(self.spiller.limit).min(staying.len());
        leaving.extend(staying.drain(..excess));
        leaving.iter().try_for_each(|&(value, _)| self.save(value, &None))?;
        let stays = |value: usize| staying.iter().any(|pair| pair.0 == value);
        self.registers.0.retain(|&(v, _)| held.contains(&v) || stays(v) || transfers.iter().any(|pair| pair.1 == v));
        held.extend(self.registers.keys().filter(|&value| stays(value)));
        self.cross_edge(&held, &transfers)?;

        let results = present(region.each(|phi| phi.result)).into_iter().filter(|&value| self.future.is_live(value));
        let after = self.registers.keys().filter(|&value| stays(value)).chain(results);
        self.registers = ListMap::of(after.map(|value| (value, self.future.next(value))));
        for (phi, slot) in region.in_frame.iter().filter(|(phi, _)| phi.changes && phi.result != NONE) {
            self.frame.stored.insert(phi.result);
            self.frame.aliases.insert(phi.result, *slot);
        }
        self.out.push(Node::Region(region));
        Ok(())
    }

    /// The operation with operands in the frame, where that is better than loading them.
    fn folded(&mut self, op: &Op) -> Option<Op> {
        let (info, registers, future, frame) = (&op.info, &self.registers, &self.future, &self.frame);
        let opcode = info.opcode.as_ref().filter(|opcode| !opcode.folds.is_empty() && info.ties.len() <= 1)?;
        let in_frame = |value| frame.stored.contains(&value) && !registers.has(value) && !self.is_constant(value);
        if self.spiller.pushes || !op.uses.iter().any(|&value| in_frame(value)) {
            return None;
        }
        let is_full = registers.len() >= self.spiller.limit;
        let latest = registers.pairs().map(|pair| pair.1).max();
        let horizon = latest.filter(|_| registers.len() + 1 >= self.spiller.limit).unwrap_or(NEVER);
        let (mut uses, mut updated) = (op.uses.clone(), None);
        if let Some(&(0, tied)) = info.ties.first() {
            let (choices, result) = ([tied, if info.commuted.is_some() { 1 - tied } else { tied }], op.defs[0]);
            let can_update = |value| {
                let is_own = in_frame(value) && !frame.invariants.contains(&value) && occurrences(&uses, value) == 1;
                // A result that belongs in another variable's slot is better loaded now than copied later.
                let origin = renamed(&frame.aliases, value);
                let goal = self.shifts.goals.get(&result).filter(|_| frame.variables.contains(&origin));
                is_own && *goal.unwrap_or(&origin) == origin && !future.is_live(value) && future.is_live(result)
            };
            let freed = choices.into_iter().find(|&u| registers.has(uses[u]) && !future.is_live(uses[u]));
            let is_cold = future.touches_with_heirs(result, horizon) <= usize::from(is_full && freed.is_none());
            let updatable = choices.into_iter().find(|&u| is_cold && can_update(uses[u]));
            updated = updatable.and(Some(tied));
            if updatable.or(freed).is_some_and(|u| u != tied) {
                uses.swap(0, 1);
            }
        }
        let folded_use = info.untied_uses.iter().copied().find(|&u| {
            let is_cold = in_frame(uses[u]) && future.touches(uses[u], horizon) <= 1 + usize::from(is_full);
            is_cold && occurrences(&uses, uses[u]) == 1 && opcode.folded(updated.is_some(), Some(u)).is_some()
        });
        let replacement = opcode.folded(updated.is_some(), folded_use)?;
        let remaining = (0..uses.len()).filter(|&u| ![folded_use, updated].contains(&Some(u))).map(|u| uses[u]);
        let info = OpInfo::of(replacement, self.spiller.values.machine.everything);
        let mut folded = Op::new(info, op.defs.clone(), remaining.collect(), op.source.clone());
        self.cost += replacement.cycles - opcode.cycles;
        if let Some(u) = folded_use {
            (folded.folded_use, folded.reads) = (u, self.frame.slot(uses[u]));
        }
        if let Some(u) = updated {
            folded.writes = folded.defs.remove(0);
            self.frame.stored.insert(folded.writes);
            self.frame.updated.insert(uses[u]);
            self.frame.aliases.insert(folded.writes, renamed(&self.frame.aliases, uses[u]));
        }
        Some(folded)
    }
}
