//! Everything that bears on the choice of registers, gathered in one walk over code that `two_address` has renamed.
//!
//! Each operation takes two positions: it reads at the first, which is even, and writes at the second. So does each
//! edge of a region. A weight is a number of runs for one call of the function.

use std::ops::Index;
use std::sync::Arc;

use super::collections::{pin, units_in, ListMap, Map, Mask, NONE};
use super::input::Machine;
use super::ir::{Node, Op, Region};
use super::op_info::Role;

#[derive(Clone, Default)]
pub struct LiveRange {
    /// `first` is `NONE` for a number that names no range.
    pub first: usize,
    pub last: usize,
    pub weight: i64,
    /// The price of being outside each class, and when it needs one.
    pub wants: ListMap<Mask, i64>,
    pub wanted_at: Vec<usize>,
    /// The (unit, position)s that are reserved for it.
    pub pins: Vec<(usize, usize)>,
    /// The unit in which it arrives as an argument, as a mask.
    pub arrival: Mask,
    /// It only passes through an arm.
    pub is_idle: bool,
    /// The rest is worth having if it costs no move. Like `wants`, but counting instructions:
    pub likes: ListMap<Mask, i64>,
    /// Ranges with which it would like to share a register.
    pub hints: Vec<usize>,
    /// Lists of ranges that would like ascending units, and its place in each.
    pub lists: Vec<(Vec<usize>, usize)>,
    written_at: usize,
}

impl LiveRange {
    pub fn interval(&self) -> (usize, usize) {
        (self.first, self.last)
    }

    pub fn has_likes(&self) -> bool {
        self.likes.len() + self.lists.len() > 0
    }
}

/// A move or a copy from one live range to another.
#[derive(Clone, Copy)]
pub struct RangeMove {
    pub weight: i64,
    pub position: usize,
    pub source: usize,
    pub target: usize,
    /// When the source was last written; never before the last edge of a region.
    pub ready: usize,
    pub at_edge: bool,
    /// The opcode that it is made for.
    pub purpose: usize,
}

#[derive(Default)]
pub struct LiveRanges {
    pub machine: Arc<Machine>,
    pub ranges: Vec<LiveRange>,
    /// The ranges that want a class, in order of their first wants.
    pub constrained: Vec<usize>,
    /// By unit, when it is pinned or clobbered.
    pub reserved: Vec<Vec<usize>>,
    /// A unit, and two positions at which it must hold the same value.
    pub loans: Vec<(usize, usize, usize)>,
    /// The moves that vanish if their ends share a register, and the copies that ties need.
    pub moves: Vec<RangeMove>,
    pub copies: Vec<RangeMove>,
    /// Each (low, high) that should be side by side, in order, and the weights of those.
    pub wide: Vec<(usize, usize)>,
    pub wide_weights: Map<(usize, usize), i64>,
    pub positions: usize,
    /// The operations that a call runs.
    pub operations: i64,
    last_edge: usize,
    /// By unit, a range and a position.
    last_pins: Map<usize, (usize, usize)>,
}

impl Index<usize> for LiveRanges {
    type Output = LiveRange;

    fn index(&self, range: usize) -> &LiveRange {
        &self.ranges[range]
    }
}

impl LiveRanges {
    pub fn build(body: &[Node], count: usize, machine: Arc<Machine>) -> Self {
        let ranges = vec![LiveRange { first: NONE, weight: 1, ..LiveRange::default() }; count];
        let mut live = Self { machine, ranges, reserved: vec![Vec::new(); 64], ..Self::default() };
        live.block(body, 1);
        let arrival = body[0].op().expect("a function starts with its arguments");
        arrival.defs.iter().zip(&arrival.info.defs).for_each(|(&range, &unit)| live.ranges[range].arrival = unit);
        live
    }

    /// Whether something else needs the unit of one of the range's pins while the range is live.
    pub fn is_barred(&self, range: usize, unit: usize) -> bool {
        let LiveRange { first, last, pins, .. } = &self[range];
        let during = self.reserved[unit].iter().filter(|position| (first..=last).contains(position)).count();
        during > pins.iter().filter(|pin| pin.0 == unit).count()
    }

    /// How many of some ranges are live at each position.
    pub fn pressures(&self, counts: impl Fn(&LiveRange) -> bool) -> Vec<usize> {
        let mut pressures = vec![0; self.positions + 2];
        for range in self.ranges.iter().filter(|range| range.first != NONE && counts(range)) {
            pressures[range.first..=range.last].iter_mut().for_each(|pressure| *pressure += 1);
        }
        pressures
    }

    fn block(&mut self, body: &[Node], weight: i64) {
        self.operations += weight * body.len() as i64;
        for node in body {
            match node {
                Node::Op(op) => self.op(op, weight),
                Node::Region(region) => self.region(region, weight),
            }
        }
    }

    fn op(&mut self, op: &Op, weight: i64) {
        let position = self.positions;
        op.uses.iter().for_each(|&range| self.ranges[range].last = position);
        for &range in &op.defs {
            let range = &mut self.ranges[range];
            (range.last, range.written_at) = (position + 1, position + 1);
            if range.first == NONE {
                (range.first, range.weight) = (position + usize::from(!op.info.early), weight);
            }
        }
        if !op.info.is_plain {
            self.constraints(op, weight);
        } else if matches!(op.info.role, Role::Copy | Role::Move) {
            let (source, target) = (op.uses[0], op.defs[0]);
            let ready = self[source].written_at.max(self.last_edge);
            let purpose = op.source.as_ref().map_or(NONE, |served| served.opcode.id);
            let list = if op.info.role == Role::Copy { &mut self.copies } else { &mut self.moves };
            list.push(RangeMove { weight, position, source, target, ready, at_edge: false, purpose });
        }
        self.likes(op);
        self.positions += 2;
    }

    fn constraints(&mut self, op: &Op, weight: i64) {
        let (info, position) = (&op.info, self.positions);
        info.narrow_uses.iter().for_each(|&(u, mask)| self.want(op.uses[u], mask, weight, position));
        for &(d, mask) in &info.narrow_defs {
            self.want(op.defs[d], mask, weight, position + 1);
            if info.early && pin(mask).is_some() && info.untied_defs.contains(&d) {
                self.want(op.defs[d], mask, weight, position);
            }
        }
        let repairs = weight * self.machine.tuning.repairs_per_live_range;
        for (ranges, pairs) in [(&op.uses, &info.use_pairs), (&op.defs, &info.def_pairs)] {
            pairs.iter().for_each(|&(low, high)| self.want_pair((ranges[low], ranges[high]), repairs));
        }
        // Results that appear in an aligned pair can leave it in one move.
        let pinned = ListMap::of(info.narrow_defs.iter().filter_map(|&(d, mask)| Some((pin(mask)?, op.defs[d]))));
        for (unit, low) in pinned.pairs() {
            let high = pinned.get(unit + 1).filter(|_| unit % 2 == 0 && self.machine.copies_pairs);
            if let Some(high) = high.filter(|&high| !self.wide_weights.contains_key(&(low, high))) {
                self.want_pair((low, high), weight);
            }
        }
        for unit in units_in(info.clobbers).filter(|&unit| !pinned.has(unit)) {
            self.reserved[unit].push(position + 1);
            self.last_pins.remove(&unit);
        }
    }

    fn want(&mut self, index: usize, mask: Mask, weight: i64, position: usize) {
        let range = &mut self.ranges[index];
        self.constrained.extend(range.wanted_at.is_empty().then_some(index));
        range.wanted_at.push(position);
        let price = range.wants.at(mask);
        *price = (*price + weight).min(weight * self.machine.tuning.repairs_per_live_range);
        let Some(unit) = pin(mask) else { return };
        self.reserved[unit].push(position);
        range.pins.push((unit, position));
        if let Some((earlier, then)) = self.last_pins.insert(unit, (index, position)) {
            if earlier == index && then > range.written_at.max(self.last_edge) {
                self.loans.push((unit, then, position));
            }
        }
    }

    fn want_pair(&mut self, pair: (usize, usize), weight: i64) {
        if self.wide_weights.insert(pair, weight).is_none() {
            self.wide.push(pair);
        }
    }

    fn likes(&mut self, op: &Op) {
        let Some(opcode) = &op.info.opcode else { return };
        if let Some((mask, ties)) = &opcode.preference {
            op.defs.iter().chain(&op.uses).for_each(|&range| *self.ranges[range].likes.at(*mask) += 1);
            for &(d, u) in ties {
                for &range in if opcode.commutes && u < 2 { &op.uses[..2] } else { &op.uses[u..=u] } {
                    self.ranges[op.defs[d]].hints.push(range);
                    self.ranges[range].hints.push(op.defs[d]);
                }
            }
        }
        let operand = |&at: &usize| at.checked_sub(opcode.defs.len()).map_or_else(|| op.defs[at], |u| op.uses[u]);
        let list: Vec<usize> = opcode.ascending.iter().map(operand).collect();
        list.iter().enumerate().for_each(|(place, &range)| self.ranges[range].lists.push((list.clone(), place)));
    }

    fn region(&mut self, region: &Region, weight: i64) {
        let (inner, heads) = (weight * region.control.trips, region.each(|phi| phi.variables[0]));
        self.edge(&region.each(|phi| phi.initial), &heads, weight, Some(inner), true);
        for (phi, &head) in region.phis.iter().zip(&heads) {
            if phi.allowed != 0 && phi.allowed != self.machine.everything {
                self.want(head, phi.allowed, inner, self.positions - 1);
            }
        }
        for (phis, heads) in region.phis.windows(2).zip(heads.windows(2)) {
            if phis[0].half != NONE && phis[1].half == phis[0].half | 1 {
                self.want_pair((heads[0], heads[1]), weight);
            }
        }
        for (index, arm) in region.arms.iter().enumerate() {
            let (variables, nexts) = (region.each(|phi| phi.variables[index]), region.each(|phi| phi.nexts[index]));
            if index > 0 {
                self.edge(&heads, &variables, weight, Some(inner), false);
            }
            let top = self.positions - 1;
            self.block(arm, inner);
            for phi in region.phis.iter().filter(|phi| phi.nexts[index] == phi.variables[index] && phi.allowed == 0) {
                let range = &mut self.ranges[phi.variables[index]];
                range.is_idle = range.last == top;
            }
            self.edge(&nexts, &heads, inner, None, true);
        }
        self.edge(&heads, &region.each(|phi| phi.result), weight, Some(weight), false);
    }

    /// With `new_weight`, the targets begin here; with `reads`, the sources last until here.
    fn edge(&mut self, sources: &[usize], targets: &[usize], weight: i64, new_weight: Option<i64>, reads: bool) {
        let position = self.positions;
        for (&source, &target) in sources.iter().zip(targets) {
            if reads && source != NONE {
                self.ranges[source].last = position;
            }
            if let Some((range, weight)) = self.ranges.get_mut(target).zip(new_weight) {
                (range.first, range.last, range.weight) = (position + 1, position + 1, weight);
            }
            if source != NONE && target != NONE && source != target {
                let ready = position - 1;
                self.moves.push(RangeMove { weight, position, source, target, ready, at_edge: true, purpose: NONE });
            }
        }
        (self.last_edge, self.positions) = (position + 1, position + 2);
    }
}
