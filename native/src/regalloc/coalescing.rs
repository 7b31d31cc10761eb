//! Removing moves from allocated code, by renaming the value on one side of each.
//!
//! The plan gives a whole live range one unit, and `assignment` mends it an instruction at a time. Seen afterwards, a
//! value often spends its short life in a unit only to be moved to one that was free all along.

use super::collections::{has, Mask, NONE};
use super::input::Class;
use super::placed::{units_at, Location, Move, Placed, Step};

const GONE: Step = Step::Move(Move { to: 0, from: 0, width: 0, note: NONE });

type Changes = Vec<(usize, Step)>;

/// It looks less than `reach` steps to either side of a move.
pub fn coalesce(steps: Vec<Step>, live_out: Mask, reach: usize) -> Vec<Step> {
    let (mut out, mut block) = (Vec::new(), Vec::new());
    for step in steps {
        let Step::Region(mut region) = step else {
            block.push(step);
            continue;
        };
        let claimed = region.claims.iter().fold(0, |mask, claim| mask | units_at(claim.0, 1));
        out.extend(BasicBlock::coalesce(std::mem::take(&mut block), claimed, reach));
        region.arms = region.arms.into_iter().map(|arm| coalesce(arm, claimed, reach)).collect();
        out.push(Step::Region(region));
    }
    out.extend(BasicBlock::coalesce(block, live_out, reach));
    out
}

fn holds(mask: Mask, unit: Location) -> bool {
    has(mask, unit as usize)
}

struct BasicBlock {
    steps: Vec<Step>,
    /// Before each step.
    live: Vec<Mask>,
    reach: usize,
}

impl BasicBlock {
    fn coalesce(steps: Vec<Step>, live_out: Mask, reach: usize) -> impl Iterator<Item = Step> {
        let mut block = Self { live: vec![live_out; steps.len() + 1], steps, reach };
        block.update_liveness(0..block.steps.len());
        for at in 0..block.steps.len() {
            let Step::Move(Move { to: to @ 0.., from: from @ 0.., width: 1, .. }) = block.steps[at] else { continue };
            let changes = match to == from || !holds(block.live[at + 1], to) {
                true => Some(Vec::new()),
                false => block.made_in_place(at, from, to).or_else(|| block.read_in_place(at, to, from)),
            };
            let Some(changes) = changes else { continue };
            let (first, last) = changes.iter().fold((at, at), |all, change| (all.0.min(change.0), all.1.max(change.0)));
            changes.into_iter().chain([(at, GONE)]).for_each(|(index, step)| block.steps[index] = step);
            block.update_liveness(first..last + 1);
        }
        block.steps.into_iter().filter(|step| !matches!(step, Step::Move(each) if each.to == each.from))
    }

    fn update_liveness(&mut self, steps: std::ops::Range<usize>) {
        for at in steps.rev() {
            let (written, read) = self.steps[at].touched();
            self.live[at] = (self.live[at + 1] & !written) | read;
        }
    }

    /// The steps that change if a move's source is computed in its target instead.
    fn made_in_place(&self, end: usize, old: Location, new: Location) -> Option<Changes> {
        let mut changes = Vec::new();
        for (at, step) in self.steps[..end].iter().enumerate().rev().take(self.reach - 1) {
            let (written, read) = step.touched();
            let begins = holds(written, old) && !overwrites(step, old);
            if holds(written, new) || holds(self.live[end + 1], old) {
                return None;
            }
            if let Some(commuted) = commuted(step, old, new) {
                changes.push((at, commuted));
                return Some(changes);
            }
            if holds(read, new) && (!begins || is_early(step)) {
                return None;
            }
            if holds(written | read, old) {
                changes.push((at, renamed(step, old, new, true, !begins)?));
            }
            if begins {
                return Some(changes);
            }
        }
        None
    }

    /// The steps that change if a move's source stands for its target.
    fn read_in_place(&self, start: usize, old: Location, new: Location) -> Option<Changes> {
        let mut changes = Vec::new();
        for (at, step) in self.steps.iter().enumerate().skip(start + 1).take(self.reach - 1) {
            let ((written, read), goes_on) = (step.touched(), overwrites(step, old));
            let is_dead = !holds(self.live[at + 1], old);
            let ends = !goes_on && (holds(written, old) || is_dead);
            if (goes_on && holds(self.live[at], new)) || (holds(written, new) && (!ends || is_early(step))) {
                return None;
            }
            if holds(read, old) {
                changes.push((at, renamed(step, old, new, goes_on, true)?));
            }
            if ends || is_dead {
                return (!changes.is_empty()).then_some(changes);
            }
        }
        None
    }
}

fn is_early(step: &Step) -> bool {
    matches!(step, Step::Instruction(Placed { source, .. }) if source.opcode.early || source.opcode.clobbers != 0)
}

/// Whether a tie carries the unit's value on.
fn overwrites(step: &Step, unit: Location) -> bool {
    matches!(step, Step::Instruction(each) if each.source.opcode.ties.iter().any(|tie| each.defs[tie.0] == unit))
}

/// `old = old op new` as `new = new op old`.
fn commuted(step: &Step, old: Location, new: Location) -> Option<Step> {
    let Step::Instruction(Placed { source, defs, uses }) = step else { return None };
    let opcode = &source.opcode;
    let has_form = opcode.commutes && !opcode.early && *defs == [old] && *uses == [old, new] && opcode.ties == [(0, 0)];
    let mut operands = opcode.defs.iter().chain(&opcode.uses).zip([new, new, old]);
    (has_form && operands.all(|(class, unit)| class.width == 1 && holds(class.units, unit)))
        .then(|| Step::Instruction(Placed { source: source.clone(), defs: vec![new], uses: vec![new, old] }))
}

/// `None` if the step cannot have that operand in the new unit.
fn renamed(step: &Step, old: Location, new: Location, in_defs: bool, in_uses: bool) -> Option<Step> {
    let rename = |unit, wanted| if wanted && unit == old { new } else { unit };
    let operands = |units: &[Location], classes: &[Class], wanted| {
        let is_stuck = |unit, class: &Class| {
            holds(units_at(unit, class.width), old) && (class.width > 1 || !holds(class.units, new))
        };
        let each = units
            .iter()
            .zip(classes)
            .map(|(&unit, class)| (!(wanted && is_stuck(unit, class))).then(|| rename(unit, wanted)));
        each.collect::<Option<Vec<_>>>()
    };
    match step {
        Step::Move(each) if each.width == 1 => {
            Some(Step::Move(Move { to: rename(each.to, in_defs), from: rename(each.from, in_uses), ..*each }))
        }
        Step::Instruction(Placed { source, defs, uses }) if !holds(source.opcode.clobbers, old) => {
            let (defs, uses) =
                (operands(defs, &source.opcode.defs, in_defs)?, operands(uses, &source.opcode.uses, in_uses)?);
            Some(Step::Instruction(Placed { source: source.clone(), defs, uses }))
        }
        _ => None,
    }
}
