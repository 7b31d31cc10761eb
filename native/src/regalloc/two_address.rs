//! From SSA values to live ranges: runs of tied values, each of which wants one register from its start to its end.
//!
//! It needs liveness. Afterwards a tied def names the same range as its use, and a copy stands wherever the use had to
//! live on. No range crosses the edge of a region: a value that is live through one gets a phi there, and so may
//! change its register.

use std::mem::take;

use super::collections::{occurrences, pin, ListMap, Map, Mask, Set, NONE};
use super::early_copies::make_early_copies;
use super::ir::{renamed, Node, Op, Phi, Region, Values};
use super::op_info::Role;
use super::routing::{route, Switch, Tracks};

// Three moments in each operation.
const COPY: usize = 0;
const USE: usize = 1;
const DEF: usize = 2;
/// The most that a function leaves, unless it is a subroutine with limbs to give.
const POINTER_UNITS: usize = 2;

/// Also returns the number of live ranges.
pub fn join_ties(body: Vec<Node>, values: &Values) -> (Vec<Node>, usize) {
    let has_results = body.last().is_some_and(|departure| departure.inputs().len() > POINTER_UNITS);
    let is_routed = has_results || body.iter().filter_map(Node::op).any(|op| op.info.is_call);
    let mut block = BlockRenamer { is_routed, ..BlockRenamer::default() };
    block.rename(body, values);
    block.join(&[], values);
    (block.out, block.count)
}

/// In a routed block, live ranges are first cut into segments at the switches, and joined once those are set.
#[derive(Default)]
struct BlockRenamer {
    count: usize,
    is_routed: bool,
    /// Of the live values.
    names: ListMap,
    /// Ranges that began in a narrow class, and had better end soon.
    awkward: Set<usize>,
    /// The units of the ranges that are arguments.
    arrivals: Map<usize, Mask>,
    /// Values that only pass through the block.
    idle: Vec<usize>,
    tracks: Tracks,
    /// By pin, the arguments or the last call's results.
    received: ListMap<Mask>,
    /// From each of those to what is next handed over in its unit.
    handovers: Vec<(usize, usize)>,
    now: usize,
    out: Vec<Node>,
}

impl BlockRenamer {
    fn fresh(&mut self) -> usize {
        self.count += 1;
        self.count - 1
    }

    fn name(&self, value: usize) -> usize {
        self.names.get(value).unwrap_or(NONE)
    }

    fn rename(&mut self, body: Vec<Node>, values: &Values) {
        for mut node in body {
            self.now += 3;
            match &mut node {
                Node::Op(op) => self.op(op, values),
                Node::Region(region) => self.region(region, values),
            }
            self.out.push(node);
        }
    }

    fn op(&mut self, op: &mut Op, values: &Values) {
        let info = op.info.clone();
        self.move_arguments(op, values);
        let (mut defs, uses, other) = self.tie(op, values);
        for &d in &info.untied_defs {
            defs[d] = self.fresh();
            self.tracks.starts.insert(defs[d], self.now + if info.early { USE } else { DEF });
            if !info.narrow_defs.is_empty() {
                self.awkward.insert(defs[d]);
                self.arrivals.extend((info.role == Role::Silent).then_some((defs[d], info.defs[d])));
            }
        }
        if info.is_call || (info.role == Role::Silent && !info.is_plain) {
            let given = (0..uses.len()).filter(|&u| op.dying.contains(&op.uses[u]));
            self.handovers.extend(given.filter_map(|u| Some((self.received.get(info.uses[u])?, uses[u]))));
            self.received.0.retain(|(pin, _)| pin & info.clobbers == 0);
            info.defs.iter().zip(&defs).for_each(|(&pin, &segment)| *self.received.at(pin) = segment);
        }
        let ended = op.dying.iter().filter_map(|&value| self.names.remove(value));
        self.tracks.ends.extend(ended.map(|segment| (segment, self.now + USE)));
        // These values have died, but the results go on in their registers.
        for segment in info.ties.iter().map(|tie| uses[tie.1]).chain(other) {
            self.tracks.ends.remove(&segment);
        }
        for (&value, &segment) in op.defs.iter().zip(&defs) {
            match op.unused.contains(&value) {
                true => _ = self.tracks.ends.insert(segment, self.now + DEF),
                false => *self.names.at(value) = segment,
            }
        }
        (op.defs, op.uses) = (defs, uses);
    }

    /// An argument that must go to another class need not take up room there until now.
    fn move_arguments(&mut self, op: &Op, values: &Values) {
        for &(u, mask) in &op.info.narrow_uses {
            let (value, old) = (op.uses[u], self.name(op.uses[u]));
            let lends = if op.info.untied_uses.contains(&u) { pin(mask).is_some() } else { !op.dying.contains(&value) };
            if !lends && self.arrivals.get(&old).is_some_and(|arrival| arrival & mask == 0) {
                *self.names.at(value) = self.fresh();
                self.out.push(Op::copy(Role::Move, &values.machine, self.name(value), old, op));
            }
        }
    }

    /// Name the tied defs and all uses, copying what must be copied. Also returns the use that could be tied instead.
    fn tie(&mut self, op: &mut Op, values: &Values) -> (Vec<usize>, Vec<usize>, Option<usize>) {
        let (info, mut defs, mut has_choice) = (op.info.clone(), vec![NONE; op.defs.len()], false);
        if let Some(u) = info.commuted.filter(|u| op.dying.contains(&op.uses[1 - u])) {
            let (tied, other) = (op.uses[u], op.uses[1 - u]);
            has_choice = op.dying.contains(&tied) && info.ties.len() == 1 && occurrences(&op.uses, other) == 1;
            let is_awkward = |value| self.awkward.contains(&self.name(value));
            if !op.dying.contains(&tied) || (is_awkward(tied) && !is_awkward(other)) {
                op.uses.swap(0, 1);
            }
        }
        for &(d, u) in &info.ties {
            let value = op.uses[u];
            defs[d] = if !op.dying.contains(&value) {
                self.copy(value, op, self.is_routed, values)
            } else if defs.contains(&self.name(value)) || (info.early && occurrences(&op.uses, value) > 1) {
                has_choice = false;
                self.copy(value, op, false, values)
            } else {
                self.name(value)
            };
        }
        let mut uses: Vec<usize> = op.uses.iter().map(|&value| self.name(value)).collect();
        info.ties.iter().for_each(|&(d, u)| uses[u] = defs[d]);
        let Some(u) = info.commuted.filter(|_| has_choice && self.is_routed) else { return (defs, uses, None) };
        let (inputs, outputs) = ([uses[u], uses[1 - u]], [self.fresh(), self.fresh()]);
        self.tracks.switches.push(Switch { inputs, outputs, commutes: Some(self.out.len()), ..Switch::default() });
        self.tracks.ends.insert(outputs[1], self.now + USE);
        defs[info.ties[0].0] = outputs[0];
        (defs, uses, Some(inputs[1]))
    }

    fn copy(&mut self, value: usize, op: &Op, is_switch: bool, values: &Values) -> usize {
        let (source, copy) = (self.name(value), self.fresh());
        self.out.push(Op::copy(Role::Copy, &values.machine, copy, source, op));
        self.tracks.starts.insert(copy, self.now + COPY);
        if !is_switch {
            return copy;
        }
        let outputs = [self.fresh(), self.fresh()];
        *self.names.at(value) = outputs[0];
        self.tracks.switches.push(Switch { inputs: [source, copy], outputs, ..Switch::default() });
        outputs[1]
    }

    fn region(&mut self, region: &mut Region, values: &Values) {
        // The liveness of an inner region does not include what is live through this one.
        let through: Vec<usize> = self
            .names
            .keys()
            .filter(|value| region.live_through.contains(value) || self.idle.contains(value))
            .collect();
        region.phis.extend(through.iter().map(|&value| Phi::invariant(value, region.arms.len(), values.halves[value])));
        (0..region.arms.len()).for_each(|index| self.arm(region, index, &through, values));
        let before = take(&mut self.names);
        self.tracks.ends.extend(before.pairs().map(|(_, segment)| (segment, self.now + USE)));
        // Where one value starts two phis, the one that leaves it alone has the better claim to its register.
        let (changing, invariant): (Vec<_>, Vec<_>) = region.phis.iter_mut().partition(|phi| phi.changes);
        for phi in invariant.into_iter().chain(changing) {
            phi.initial = before.get(phi.initial).unwrap_or(NONE);
            if phi.result != NONE {
                *self.names.at(phi.result) = self.fresh();
                phi.result = self.name(phi.result);
                match self.tracks.ends.remove(&phi.initial) {
                    Some(_) => self.tracks.passes.insert(phi.initial, phi.result),
                    None => self.tracks.starts.insert(phi.result, self.now + COPY),
                };
            }
        }
    }

    fn arm(&mut self, region: &mut Region, index: usize, idle: &[usize], values: &Values) {
        let mut inner = Self { count: self.count, is_routed: true, idle: idle.to_vec(), ..Self::default() };
        for phi in &mut region.phis {
            let value = std::mem::replace(&mut phi.variables[index], inner.fresh());
            match region.live_in[index].contains(&value) || idle.contains(&value) {
                true => *inner.names.at(value) = phi.variables[index],
                false => _ = inner.tracks.ends.insert(phi.variables[index], 0),
            }
        }
        inner.rename(take(&mut region.arms[index]), values);
        let journeys: Vec<_> =
            region.phis.iter().map(|phi| (phi.variables[index], inner.name(phi.nexts[index]))).collect();
        let ranges = inner.join(&journeys, values);
        region.phis.iter_mut().zip(journeys).for_each(|(phi, (_, next))| phi.nexts[index] = renamed(&ranges, next));
        (region.arms[index], self.count) = (inner.out, inner.count);
        if region.control.is_loop {
            make_early_copies(region, &values.machine, &mut self.count);
        }
    }

    /// Set the switches for the handovers and these (variable, next), and name each segment after its range's first.
    fn join(&mut self, journeys: &[(usize, usize)], values: &Values) -> Map<usize, usize> {
        self.handovers.extend(journeys.iter().filter(|journey| journey.1 != NONE));
        route(&mut self.tracks, &self.handovers, &values.machine.tuning);
        let mut first = Map::default();
        for switch in &self.tracks.switches {
            for (side, &input) in switch.inputs.iter().enumerate() {
                first.insert(switch.outputs[side ^ usize::from(switch.crossed)], renamed(&first, input));
            }
            if let Some(Node::Op(op)) = switch.commutes.filter(|_| switch.crossed).map(|at| &mut self.out[at]) {
                op.uses.swap(0, 1);
            }
        }
        for node in &mut self.out {
            match node {
                Node::Op(op) => op.rename(&first),
                Node::Region(region) => {
                    region.phis.iter_mut().for_each(|phi| phi.initial = renamed(&first, phi.initial))
                }
            }
        }
        first
    }
}
