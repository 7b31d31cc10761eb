//! An operation's demands on one machine's registers.
//!
//! A register of width 2 is allocated as two values, which only the instructions that name it need side by side. The
//! high halves follow all the opcode's own operands.

use std::sync::Arc;

use super::collections::{distinct, occurrences, pin, size, Mask};
use super::input::{Class, IndexPairs, Opcode};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Machine,
    /// Arrivals, departures and undefined values.
    Silent,
    Copy,
    /// A copy whose source dies: a place where a value may change its register.
    Move,
    Load,
    Store,
    SlotCopy,
    Push,
    Pop,
}

#[derive(Default)]
pub struct OpInfo {
    pub role: Role,
    pub opcode: Option<Arc<Opcode>>,
    pub defs: Vec<Mask>,
    pub uses: Vec<Mask>,
    /// The (low, high) halves of wide operands.
    pub def_pairs: IndexPairs,
    pub use_pairs: IndexPairs,
    pub ties: IndexPairs,
    pub early: bool,
    pub clobbers: Mask,
    pub untied_defs: Vec<usize>,
    pub untied_uses: Vec<usize>,
    /// The operands that not every unit suits.
    pub narrow_defs: Vec<(usize, Mask)>,
    pub narrow_uses: Vec<(usize, Mask)>,
    /// Nothing but ties constrains it.
    pub is_plain: bool,
    pub is_call: bool,
    pub is_rematerialisable: bool,
    /// The use, 0 or 1, that is tied and may trade places with the other.
    pub commuted: Option<usize>,
    reuses_operands: bool,
}

impl OpInfo {
    pub fn pseudo(role: Role, everything: Mask, defs: Vec<Mask>, uses: Vec<Mask>) -> Arc<Self> {
        Self { role, defs, uses, is_rematerialisable: role == Role::Load, ..Self::default() }.completed(everything)
    }

    pub fn of(opcode: &Arc<Opcode>, everything: Mask) -> Arc<Self> {
        let (all_defs, def_pairs) = halves(&opcode.defs, everything);
        let (all_uses, use_pairs) = halves(&opcode.uses, everything);
        let high = |pairs: &IndexPairs, low| pairs.iter().find(|pair| pair.0 == low).map(|pair| pair.1);
        let mut ties = opcode.ties.clone();
        ties.extend(opcode.ties.iter().filter_map(|&(d, u)| high(&def_pairs, d).zip(high(&use_pairs, u))));
        // An operand shares a clobbered unit only if it must, as a call's arguments do.
        let clobbers = opcode.clobbers & everything;
        let or = |mask: Mask, otherwise| if mask != 0 { mask } else { otherwise };
        let unclobbered = |masks: &[Mask]| masks.iter().map(|&mask| or(mask & !clobbers, mask)).collect::<Vec<_>>();
        let (mut defs, mut uses) = (unclobbered(&all_defs), unclobbered(&all_uses));
        for &(d, u) in &ties {
            defs[d] = or(defs[d] & uses[u], all_defs[d] & all_uses[u]);
            uses[u] = defs[d];
        }
        for (masks, pairs) in [(&mut defs, &def_pairs), (&mut uses, &use_pairs)] {
            for &(low, high) in pairs {
                masks[low] &= masks[high] >> 1;
                masks[high] = masks[low] << 1;
            }
        }
        let is_tied = |index| ties.iter().any(|tie| tie.1 == index);
        let commutes = opcode.commutes && is_tied(0) != is_tied(1) && use_pairs.is_empty();
        let is_pinned = defs.iter().chain(&uses).all(|&mask| pin(mask).is_some());
        let mut info = Self { opcode: Some(opcode.clone()), early: opcode.early, clobbers, ..Self::default() };
        info.commuted = commutes.then_some(is_tied(1).into());
        info.is_call = opcode.clobbers != 0 && !defs.is_empty() && ties.is_empty() && is_pinned;
        Self { defs, uses, def_pairs, use_pairs, ties, is_rematerialisable: opcode.is_constant, ..info }
            .completed(everything)
    }

    fn completed(mut self, everything: Mask) -> Arc<Self> {
        let narrow = |masks: &[Mask]| masks.iter().copied().enumerate().filter(|each| each.1 != everything).collect();
        (self.narrow_defs, self.narrow_uses) = (narrow(&self.defs), narrow(&self.uses));
        self.untied_defs = (0..self.defs.len()).filter(|&d| self.ties.iter().all(|tie| tie.0 != d)).collect();
        self.untied_uses = (0..self.uses.len()).filter(|&u| self.ties.iter().all(|tie| tie.1 != u)).collect();
        self.is_plain = self.narrow_defs.is_empty() && self.narrow_uses.is_empty() && self.clobbers == 0 && !self.early;
        let fresh = &self.untied_defs;
        let shares = |&d: &usize| self.untied_uses.iter().all(|&u| size(self.defs[d] & self.uses[u]) >= fresh.len());
        self.reuses_operands = !self.early && self.def_pairs.is_empty() && fresh.iter().all(shares);
        Arc::new(self)
    }

    /// How many units the operation needs, besides those of the values that outlive it.
    pub fn demand(&self, uses: &[usize], dying: &[usize]) -> usize {
        let dies = |u: usize| dying.contains(&uses[u]);
        let overwritten = |u: usize| if self.commuted == Some(u) && !dies(u) { 1 - u } else { u };
        if self.is_plain && self.defs.len() <= 1 {
            return match self.ties.first() {
                Some(&(_, u)) => dying.len() + usize::from(!dies(overwritten(u))),
                None => dying.len().max(self.defs.len()),
            };
        }
        if self.is_call {
            let written = self.clobbers | self.defs.iter().sum::<Mask>();
            let kept = (0..uses.len()).filter(|&u| !dies(u) && self.uses[u] & written == 0).map(|u| uses[u]);
            return size(written | self.uses.iter().sum::<Mask>()) - distinct(kept).len();
        }
        let mut taken = Vec::new();
        for u in self.ties.iter().map(|tie| overwritten(tie.1)) {
            if dies(u) && !taken.contains(&uses[u]) && !(self.early && occurrences(uses, uses[u]) > 1) {
                taken.push(uses[u]);
            }
        }
        let clobbered = self.untied_uses.iter().filter(|&&u| self.uses[u] & self.clobbers != 0 && dies(u));
        let inside = distinct(clobbered.map(|&u| uses[u]).filter(|value| !taken.contains(value))).len();
        let spare = dying.len() - taken.len() - inside;
        let fresh = self.untied_defs.iter().filter(|&&d| self.defs[d] & self.clobbers == 0).count();
        let reused = if self.reuses_operands { fresh.min(spare) } else { 0 };
        spare + self.ties.len() + size(self.clobbers) + fresh - reused
    }
}

fn halves(classes: &[Class], everything: Mask) -> (Vec<Mask>, IndexPairs) {
    let mut masks: Vec<Mask> = classes.iter().map(|class| class.units & everything).collect();
    let mut pairs = Vec::new();
    for low in (0..classes.len()).filter(|&index| classes[index].width == 2) {
        pairs.push((low, masks.len()));
        masks.push((masks[low] << 1) & everything);
    }
    (masks, pairs)
}
