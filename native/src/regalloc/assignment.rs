//! The walk that gives every operand its unit, following the plan and mending it with moves where it fails.
//!
//! The walk knows where each live range is. Nearly always an operation's uses are in their classes and the planned
//! units of its results are free, and it is simply written out. Otherwise its operands are placed afresh, whatever is
//! in their way is sent elsewhere, and one parallel move does both. A range that is only read keeps its own unit and
//! lends a copy; one that has been displaced stays so until its unit is wanted. Moves that would change nothing are
//! left out, so a run of instructions shares one lent copy.
//!
//! At the start of a region each phi gets a unit, and every arm ends with a parallel move back to those units.
//! Since any unit can hold any value, all this succeeds whenever the values are few enough, whatever the plan says.

use std::cmp::Reverse;

use super::collections::{has, mask_of, size, units_in, ListMap, Mask, NONE};
use super::input::Machine;
use super::ir::{DoesNotFit, Fit, Node, Op, Phi, Region};
use super::live_ranges::LiveRanges;
use super::op_info::Role;
use super::operand_constraints::{satisfy, Operand};
use super::parallel_moves::{fuse_pairs, sequentialise, SerialMove};
use super::placed::{slot, Location, Move, Placed, PlacedRegion, Step, STACK};
use super::plan::Plan;

pub fn assign(body: &[Node], live: &LiveRanges, plan: Plan) -> Fit<Vec<Step>> {
    let (machine, homes) = (&*live.machine, vec![NONE; live.ranges.len()]);
    let (holders, contents) = ([NONE; 64], std::array::from_fn(|unit| unit));
    let mut walk = Assigner { live, machine, plan, homes, holders, contents, stamp: 64, position: 0, weight: 1 };
    walk.block(body, Vec::new(), &[])
}

struct Assigner<'a> {
    live: &'a LiveRanges,
    machine: &'a Machine,
    plan: Plan,
    /// The unit of each range, and the range in each unit.
    homes: Vec<usize>,
    holders: [usize; 64],
    /// Equal for units that are known to hold the same bits.
    contents: [usize; 64],
    stamp: usize,
    position: usize,
    weight: i64,
}

fn note(op: &Op) -> usize {
    op.source.as_ref().map_or(NONE, |source| source.id)
}

impl Assigner<'_> {
    /// Place a block after the steps in `out`, and then move each range of `ending` to its unit.
    fn block(&mut self, body: &[Node], mut out: Vec<Step>, ending: &[(usize, usize)]) -> Fit<Vec<Step>> {
        for node in body {
            match node {
                Node::Op(op) => self.op(op, &mut out)?,
                Node::Region(region) => self.region(region, &mut out)?,
            }
        }
        self.shuffle(ending.iter().copied(), NONE, &mut out);
        Ok(if self.machine.copies_pairs { fuse_pairs(out, self.machine.tuning.move_fusing_reach) } else { out })
    }

    fn op(&mut self, op: &Op, out: &mut Vec<Step>) -> Fit {
        let planned =
            |&range: &usize| if self.homes[range] == NONE { self.plan.units[range] } else { self.homes[range] };
        let mut defs: Vec<usize> = op.defs.iter().map(planned).collect();
        let mut uses: Vec<usize> = op.uses.iter().map(|&range| self.homes[range]).collect();
        if !self.suits(op, &defs, &uses) {
            (defs, uses) = self.mend(op, out)?;
        }
        for &range in op.uses.iter().filter(|&&range| self.live[range].last == self.position) {
            self.holders[self.homes[range]] = NONE;
        }
        if matches!(op.info.role, Role::Copy | Role::Move) {
            self.copy(defs[0], uses[0], note(op), out);
        } else {
            out.extend(step(op, &defs, &uses));
            self.forget(op.info.clobbers | mask_of(defs.iter().copied()));
        }
        for (&range, unit) in op.defs.iter().zip(defs) {
            self.homes[range] = unit;
            self.holders[unit] = if self.live[range].last > self.position + 1 { range } else { NONE };
        }
        self.position += 2;
        Ok(())
    }

    fn suits(&self, op: &Op, defs: &[usize], uses: &[usize]) -> bool {
        let is_vacated = |&holder: &usize| holder == NONE || self.live[holder].last == self.position;
        let is_free = |unit| self.holders.get(unit).is_some_and(is_vacated) && !(op.info.early && uses.contains(&unit));
        let info = &op.info;
        let operands = [(uses, &info.narrow_uses, &info.use_pairs), (defs, &info.narrow_defs, &info.def_pairs)];
        info.untied_defs.iter().all(|&d| is_free(defs[d]))
            && size(mask_of(defs.iter().copied())) == defs.len()
            && operands.into_iter().all(|(units, narrow, pairs)| {
                narrow.iter().all(|&(at, class)| has(class, units[at]))
                    && pairs.iter().all(|&(low, high)| units[high] == units[low] + 1)
            })
            && !units_in(info.clobbers).any(|unit| self.outlives(self.holders[unit], op))
    }

    fn outlives(&self, range: usize, op: &Op) -> bool {
        range != NONE && self.live[range].last > self.position && !op.defs.contains(&range)
    }

    /// Make the moves that the operation needs, and return the units of its defs and uses.
    fn mend(&mut self, op: &Op, out: &mut Vec<Step>) -> Fit<(Vec<usize>, Vec<usize>)> {
        // The operands to be placed are the uses, and then the untied defs.
        let (info, count) = (&op.info, op.uses.len());
        let ranges: Vec<usize> = op.uses.iter().copied().chain(info.untied_defs.iter().map(|&d| op.defs[d])).collect();
        let classes = info.uses.iter().copied().chain(info.untied_defs.iter().map(|&d| info.defs[d]));
        let untied = |d| info.untied_defs.iter().position(|&own| own == d).map(|at| count + at);
        let def_pairs = info.def_pairs.iter().filter_map(|&(low, high)| untied(low).zip(untied(high)));
        let highs = ListMap::of(info.use_pairs.iter().copied().chain(def_pairs));
        let natural = |at: usize| match at < count {
            true => Some(self.homes[ranges[at]]),
            false => Some(self.plan.units[ranges[at]]).filter(|&unit| self.holders.get(unit) == Some(&NONE)),
        };
        let operand = |(at, class)| {
            let (high, cost) = (highs.get(at), |at: usize, unit| self.operand_cost(op, ranges[at], unit, at < count));
            let favourite = natural(at).filter(|unit| high.into_iter().all(|high| natural(high) == Some(unit + 1)));
            Operand::new(class, favourite.unwrap_or(NONE), high, |unit| {
                cost(at, unit) + high.map_or(0.0, |high| cost(high, unit + 1))
            })
        };
        let operands: Vec<Operand> = classes.enumerate().map(operand).collect();
        let may_share = |a: usize, b: usize| match a.max(b) < count {
            true => ranges[a] == ranges[b],
            false => info.untied_uses.contains(&a.min(b)) && !info.early,
        };
        let survivors: Vec<usize> = self.holders.into_iter().filter(|&range| self.outlives(range, op)).collect();
        let found = satisfy(&operands, self.machine.tuning.operand_tries, may_share, |units| {
            let (uses, mut defs) = (units[..count].to_vec(), vec![NONE; op.defs.len()]);
            info.untied_defs.iter().zip(&units[count..]).for_each(|(&d, &unit)| defs[d] = unit);
            info.ties.iter().for_each(|&(d, u)| defs[d] = uses[u]);
            let read = ListMap::of(uses.iter().copied().zip(op.uses.iter().copied()));
            let kept = self.rehouse(&survivors, &read, info.clobbers | mask_of(defs.iter().copied()))?;
            Some((defs, uses, kept))
        });
        let (defs, uses, kept) = found.ok_or(DoesNotFit)?;
        let (read, tied) =
            (op.uses.iter().copied().zip(uses.clone()), info.ties.iter().map(|&(_, u)| (op.uses[u], uses[u])));
        self.shuffle(read.clone().chain(kept.pairs()), note(op), out);
        self.occupy(&ListMap::of(read.chain(tied).chain(kept.pairs())));
        Ok((defs, uses))
    }

    /// Roughly how many moves it takes, now or later, to have an operand in a unit.
    fn operand_cost(&self, op: &Op, range: usize, unit: usize, is_use: bool) -> f64 {
        let (plan, position, holder) = (&self.plan, self.position, self.holders[unit]);
        if is_use && self.homes[range] == unit {
            return -1.0;
        }
        let mut cost = plan.prices[unit] as f64 / self.weight as f64;
        if is_use && self.contents[unit] != self.contents[self.homes[range]] {
            cost += 1.0;
        }
        let is_read = op.uses.contains(&holder);
        if self.outlives(holder, op) || (is_read && (is_use || op.defs.contains(&holder) || op.info.early)) {
            let wanted_at = &self.live[holder].wanted_at;
            let upcoming = wanted_at.get(wanted_at.partition_point(|&at| at < position));
            cost += 1.0 + upcoming.map_or(0.0, |at| 1.0 + 1.0 / (1 + at - position) as f64);
            if is_read || plan.unit_at(holder, position + 1) == unit {
                cost += 0.5;
            }
        }
        if unit != plan.unit_at(range, position) {
            let until = plan.next_booking(unit, position + 1);
            cost += 1.25 + if until > self.live[range].last { 0.0 } else { 0.2 + 0.2 / (until - position) as f64 };
        }
        cost
    }

    /// A unit for each survivor, given which range is read in each unit and which units are written.
    fn rehouse(&self, survivors: &[usize], read: &ListMap, written: Mask) -> Option<ListMap> {
        let own = survivors.iter().map(|&range| (range, self.homes[range]));
        let own = own.filter(|&(range, unit)| !has(written, unit) && read.get(unit).unwrap_or(range) == range);
        let lent = read.0.iter().map(|&(unit, range)| (range, unit));
        let lent = lent.filter(|(range, unit)| !has(written, *unit) && survivors.contains(range));
        let operands = written | mask_of(read.keys());
        let taken = |kept: &ListMap| operands | mask_of(kept.pairs().map(|pair| pair.1));
        // If there is no room for both, a range that lends a copy gives up its own unit.
        let mut kept = [ListMap::of(lent.clone().chain(own.clone())), ListMap::of(own.chain(lent))]
            .into_iter()
            .find(|kept| self.machine.units.len() + kept.len() >= survivors.len() + size(taken(kept)))?;
        let mut movers: Vec<usize> = survivors.iter().copied().filter(|&range| !kept.has(range)).collect();
        movers.extend(self.squatters(&movers, taken(&kept) & !operands, operands));
        kept.0.retain(|(range, _)| !movers.contains(range));
        kept.0.extend(self.lodge(&movers, taken(&kept))?.0);
        Some(kept)
    }

    /// The ranges that are in the movers' planned units, and could go to their own. Left there, disorder spreads.
    fn squatters(&self, movers: &[usize], occupied: Mask, operands: Mask) -> Vec<usize> {
        let mut found = Vec::new();
        for &mover in movers {
            let (known, mut unit) = (found.len(), self.plan.unit_at(mover, self.position + 1));
            while has(occupied, unit) && !found.contains(&self.holders[unit]) {
                found.push(self.holders[unit]);
                unit = self.plan.unit_at(self.holders[unit], self.position + 1);
            }
            if unit == NONE || has(occupied | operands, unit) {
                found.truncate(known);
            }
        }
        found
    }

    /// Units for ranges that need none in particular: the planned ones, or else those free for longest.
    fn lodge(&self, ranges: &[usize], taken: Mask) -> Option<ListMap> {
        let (plan, mut homes, mut free) = (&self.plan, ListMap::default(), self.machine.everything & !taken);
        for &range in ranges {
            let unit = plan.unit_at(range, self.position + 1);
            if has(free, unit) {
                (*homes.at(range), free) = (unit, free ^ (1 << unit));
            }
        }
        for &range in ranges {
            if homes.has(range) {
                continue;
            }
            let here = self.homes[range];
            let mate = self.holders.get(here ^ 1).copied();
            let mate = mate.filter(|&mate| self.machine.copies_pairs && ranges.contains(&mate) && !homes.has(mate));
            let unit = self.machine.units.iter().copied().filter(|&unit| has(free, unit)).min_by_key(|&unit| {
                let keeps_pair = mate.is_some() && has(free, unit ^ 1) && (unit ^ here) & 1 == 0;
                (!keeps_pair, plan.prices[unit], Reverse(plan.next_booking(unit, self.position + 1)))
            })?;
            (*homes.at(range), free) = (unit, free ^ (1 << unit));
            if let Some(mate) = mate.filter(|_| has(free, unit ^ 1)) {
                (*homes.at(mate), free) = (unit ^ 1, free ^ (1 << (unit ^ 1)));
            }
        }
        Some(homes)
    }

    /// From now on these ranges, and no others, are in these units.
    fn occupy(&mut self, homes: &ListMap) {
        self.holders.fill(NONE);
        homes.pairs().for_each(|(range, unit)| (self.homes[range], self.holders[unit]) = (unit, range));
    }

    fn forget(&mut self, units: Mask) {
        units_in(units).for_each(|unit| (self.contents[unit], self.stamp) = (self.stamp, self.stamp + 1));
    }

    fn copy(&mut self, to: usize, from: usize, note: usize, out: &mut Vec<Step>) {
        if self.contents[to] != self.contents[from] {
            self.contents[to] = self.contents[from];
            self.plan.take(to);
            out.push(Step::Move(Move { to: to as Location, from: from as Location, width: 1, note }));
        }
    }

    /// A parallel move of each (range, unit), after which only those units matter.
    fn shuffle(&mut self, goals: impl Iterator<Item = (usize, usize)>, note: usize, out: &mut Vec<Step>) {
        let mut sources =
            ListMap::of(goals.filter(|goal| goal.0 != NONE).map(|(range, unit)| (unit, self.homes[range])));
        let (prices, units) = (&self.plan.prices, self.machine.units.iter().copied());
        let mut spare: Vec<usize> = units.filter(|&unit| !sources.has(unit) && prices[unit] < self.weight).collect();
        if spare.iter().any(|&unit| prices[unit] == 0) {
            spare.retain(|&unit| prices[unit] == 0);
        }
        sources.0.retain(|&(to, from)| self.contents[to] != self.contents[from]);
        for step in sequentialise(sources, &spare, self.machine.copies_pairs) {
            match step {
                SerialMove::Move(to, from) => self.copy(to, from, note, out),
                SerialMove::Swap(a, b) => {
                    self.contents.swap(a, b);
                    out.push(Step::Swap(a as Location, b as Location));
                }
            }
        }
    }

    fn region(&mut self, region: &Region, out: &mut Vec<Step>) -> Fit {
        let units = self.head_units(region).ok_or(DoesNotFit)?;
        let placed = |ranges: Vec<usize>| ranges.into_iter().zip(units.iter().copied()).collect::<Vec<_>>();
        self.shuffle(placed(region.each(|phi| phi.initial)).into_iter(), NONE, out);
        let in_units = region.phis.iter().zip(units.iter().map(|&unit| unit as Location));
        let places: Vec<_> = in_units.chain(region.in_frame.iter().map(|(phi, number)| (phi, slot(*number)))).collect();
        let (before, after) = region.tests.split_at(region.control.before.len());
        let claims = places.iter().map(|&(phi, at)| (at, phi.half, phi.changes, phi.live_at_top, phi.result != NONE));
        let mut arms = Vec::new();
        self.weight *= region.control.trips;
        for (index, arm) in region.arms.iter().enumerate() {
            let mut steps = Vec::new();
            self.arrive(placed(region.each(|phi| phi.variables[index])), index > 0, &mut steps)?;
            arms.push(self.block(arm, steps, &placed(region.each(|phi| phi.nexts[index])))?);
            self.position += 2;
        }
        self.weight /= region.control.trips;
        let (id, before, after) = (region.control.id, tests(before, &places), tests(after, &places));
        out.push(Step::Region(Box::new(PlacedRegion { id, before, arms, after, claims: claims.collect() })));
        self.arrive(placed(region.each(|phi| phi.result)), true, out)
    }

    /// Cross an edge, after which each (range, unit) holds. With `settle`, the ranges go on to their planned units.
    fn arrive(&mut self, mut homes: Vec<(usize, usize)>, settle: bool, out: &mut Vec<Step>) -> Fit {
        self.forget(self.machine.everything);
        homes.retain(|&(range, _)| range != NONE && self.live[range].last > self.position + 1);
        let homes = ListMap(homes);
        self.occupy(&homes);
        if settle {
            let homes = self.lodge(&homes.keys().collect::<Vec<_>>(), 0).ok_or(DoesNotFit)?;
            self.shuffle(homes.pairs(), NONE, out);
            self.occupy(&homes);
        }
        self.position += 2;
        Ok(())
    }

    /// The unit of each phi at the region's edges.
    fn head_units(&self, region: &Region) -> Option<Vec<usize>> {
        let planned = region.each(|phi| self.plan.units[phi.variables[0]]);
        let (tested, others): (Vec<&Phi>, Vec<_>) = region.phis.iter().partition(|phi| phi.allowed != 0);
        let is_wide = |half| {
            let mut operands = region.tests.iter().flat_map(|test| test.defs.iter().chain(&test.uses));
            half % 2 == 0 && operands.any(|&operand| operand == half + 1)
        };
        let operand = |phi: &&Phi| {
            let high = tested.iter().position(|high| is_wide(phi.half) && high.half == phi.half + 1);
            let cost = |unit| (planned.contains(&unit), self.plan.prices[unit]);
            Operand::new(phi.allowed, self.plan.units[phi.variables[0]], high, cost)
        };
        let operands: Vec<Operand> = tested.iter().map(operand).collect();
        let units = satisfy(&operands, self.machine.tuning.operand_tries, |_, _| false, |units| Some(units.to_vec()))?;
        let others: Vec<usize> = others.iter().map(|phi| phi.variables[0]).collect();
        let mut homes = self.lodge(&others, mask_of(units.iter().copied()))?;
        homes.0.extend(tested.iter().map(|phi| phi.variables[0]).zip(units));
        region.phis.iter().map(|phi| homes.get(phi.variables[0])).collect()
    }
}

/// The operation on these units. A folded instruction gets its slots back in the places that they have in its source.
fn step(op: &Op, defs: &[usize], uses: &[usize]) -> Option<Step> {
    let [mut defs, mut uses] = [defs, uses].map(|units| units.iter().map(|&unit| unit as Location).collect::<Vec<_>>());
    let (to, from) = match op.info.role {
        Role::Silent => return None,
        Role::Load => (defs[0], slot(op.reads)),
        Role::Store => (slot(op.writes), uses[0]),
        Role::SlotCopy => (slot(op.writes), slot(op.reads)),
        Role::Push => (STACK, uses[0]),
        Role::Pop => (defs[0], STACK),
        _ => {
            let opcode = &op.source.as_ref()?.opcode;
            for u in 0..opcode.uses.len() {
                if u == op.folded_use {
                    uses.insert(u, slot(op.reads));
                } else if op.writes != NONE && opcode.ties.contains(&(0, u)) {
                    uses.insert(u, slot(op.writes));
                    defs.insert(0, slot(op.writes));
                }
            }
            return instruction(op, defs, uses);
        }
    };
    Some(Step::Move(Move { to, from, width: 1, note: note(op) }))
}

/// Without the high halves.
fn instruction(op: &Op, mut defs: Vec<Location>, mut uses: Vec<Location>) -> Option<Step> {
    let source = op.source.clone()?;
    defs.truncate(source.defs.len());
    uses.truncate(source.uses.len());
    (!source.opcode.is_copy && !source.opcode.is_undefined).then_some(Step::Instruction(Placed { source, defs, uses }))
}

/// A region's tests, on the places of its phis.
fn tests(tests: &[Op], places: &[(&Phi, Location)]) -> Vec<Step> {
    let place =
        |&half: &usize| places.iter().find(|each| each.0.is_tested_as(half)).expect("a test's operand has a phi").1;
    let mut steps = Vec::new();
    for test in tests {
        let [defs, mut uses] = [&test.defs, &test.uses].map(|halves| halves.iter().map(place).collect::<Vec<_>>());
        let is_copy = test.info.opcode.as_ref().is_some_and(|opcode| opcode.is_copy);
        for (d, u) in if is_copy { (0..defs.len()).zip(0..).collect() } else { test.info.ties.clone() } {
            let from = std::mem::replace(&mut uses[u], defs[d]);
            steps.extend((from != defs[d]).then_some(Step::Move(Move { to: defs[d], from, width: 1, note: NONE })));
        }
        steps.extend(instruction(test, defs, uses));
    }
    steps
}
