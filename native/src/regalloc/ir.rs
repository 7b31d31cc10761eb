//! The allocator's working form.
//!
//! Every operand is one unit wide. Every region is closed: all that a loop or a branch takes from outside, or leaves
//! behind, passes through one of its phis. So each pass sees only straight lines, in which a region is one more
//! operation, that reads its phis' initial values and defines their results.
//!
//! Operands are SSA values until `two_address` renames them to live ranges.

use std::sync::Arc;

use super::collections::{present, Map, Mask, Set, NONE};
use super::input::{Control, Instruction, Machine};
use super::op_info::{OpInfo, Role};

/// An instruction's operands do not fit beside the values that outlive it, or pushes cannot do the spilling.
pub struct DoesNotFit;
pub type Fit<T = ()> = Result<T, DoesNotFit>;

/// One unit of a virtual register: twice its number, and one more for the high half.
pub type Half = usize;
/// The selected instruction that an operation is, or serves.
pub type Source = Option<Arc<Instruction>>;

#[derive(Clone)]
pub struct Op {
    pub info: Arc<OpInfo>,
    pub defs: Vec<usize>,
    pub uses: Vec<usize>,
    pub source: Source,
    /// The uses that nothing reads later, each once, and likewise the defs.
    pub dying: Vec<usize>,
    pub unused: Vec<usize>,
    /// Slots of the frame.
    pub reads: usize,
    pub writes: usize,
    /// Which of the source's uses the slot that it reads stands for.
    pub folded_use: usize,
    /// A parallel move into slots, until `stack_slots` expands it.
    pub transfers: Vec<Transfer>,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: usize,
    /// The slot that holds the value already, and the value if it is in a register. Either may be `NONE`.
    pub slot: usize,
    pub value: usize,
    /// Whether the two slots should be one if they can.
    pub coalesces: bool,
}

impl Op {
    pub fn new(info: Arc<OpInfo>, defs: Vec<usize>, uses: Vec<usize>, source: Source) -> Self {
        let (dying, unused, transfers) = Default::default();
        Self { info, defs, uses, source, dying, unused, reads: NONE, writes: NONE, folded_use: NONE, transfers }
    }

    /// An operation of the allocator's own, whose operands can be anywhere.
    pub fn pseudo(role: Role, machine: &Machine, defs: &[usize], uses: &[usize]) -> Self {
        let any = machine.everything;
        let info = OpInfo::pseudo(role, any, vec![any; defs.len()], vec![any; uses.len()]);
        Self::new(info, defs.to_vec(), uses.to_vec(), None)
    }

    pub fn load(machine: &Machine, value: usize, slot: usize) -> Self {
        Self { reads: slot, ..Self::pseudo(Role::Load, machine, &[value], &[]) }
    }

    pub fn store(machine: &Machine, slot: usize, value: usize) -> Self {
        Self { writes: slot, ..Self::pseudo(Role::Store, machine, &[], &[value]) }
    }

    pub fn copy(role: Role, machine: &Machine, to: usize, from: usize, serving: &Op) -> Node {
        Node::Op(Self { source: serving.source.clone(), ..Self::pseudo(role, machine, &[to], &[from]) })
    }

    pub fn rename(&mut self, names: &Map<usize, usize>) {
        self.defs.iter_mut().chain(&mut self.uses).for_each(|operand| *operand = renamed(names, *operand));
    }
}

pub fn renamed(names: &Map<usize, usize>, name: usize) -> usize {
    *names.get(&name).unwrap_or(&name)
}

/// Something that has one place at every edge of a region: its start, and the start and end of each arm.
#[derive(Clone)]
pub struct Phi {
    pub initial: usize,
    /// For each arm, its value at the start and at the end.
    pub variables: Vec<usize>,
    pub nexts: Vec<usize>,
    pub result: usize,
    pub half: Half,
    /// Otherwise the initial value is also the variable, the next and the result.
    pub changes: bool,
    /// The units that the region's own tests can take it in, or 0 if they do not touch it.
    pub allowed: Mask,
    pub live_at_top: bool,
}

impl Phi {
    /// Of a value that the region leaves as it is.
    pub fn invariant(value: usize, arms: usize, half: Half) -> Self {
        let (variables, nexts) = (vec![value; arms], vec![value; arms]);
        Self { initial: value, variables, nexts, result: value, half, changes: false, allowed: 0, live_at_top: true }
    }

    pub fn is_tested_as(&self, half: Half) -> bool {
        self.allowed != 0 && self.half == half
    }
}

#[derive(Clone)]
pub struct Region {
    pub control: Arc<Control>,
    pub phis: Vec<Phi>,
    pub arms: Vec<Vec<Node>>,
    /// The control's tests, whose operands are halves.
    pub tests: Vec<Op>,
    /// Values below this one come from outside.
    pub first_value: usize,
    /// The most units that it needs, besides those of the values that are merely live through it.
    pub pressure: usize,
    pub live_through: Set<usize>,
    /// For each arm.
    pub live_in: Vec<Set<usize>>,
    /// The phis that are kept in slots, and the slots.
    pub in_frame: Vec<(Phi, usize)>,
}

impl Region {
    pub fn each(&self, field: impl Fn(&Phi) -> usize) -> Vec<usize> {
        self.phis.iter().map(field).collect()
    }

    pub fn initials(&self) -> Vec<usize> {
        present(self.phis.iter().map(|phi| phi.initial))
    }
}

#[derive(Clone)]
pub enum Node {
    Op(Op),
    Region(Region),
}

impl Node {
    pub fn op(&self) -> Option<&Op> {
        match self {
            Self::Op(op) => Some(op),
            Self::Region(_) => None,
        }
    }

    pub fn inputs(&self) -> Vec<usize> {
        match self {
            Self::Op(op) => op.uses.clone(),
            Self::Region(region) => region.initials(),
        }
    }
}

/// What the passes know of a function's values.
#[derive(Clone, Default)]
pub struct Values {
    pub machine: Arc<Machine>,
    /// For each value, the half for which it was made, or `NONE`.
    pub halves: Vec<Half>,
    /// How to rematerialise a value.
    pub constants: Map<usize, Op>,
}

impl Values {
    pub fn fresh(&mut self, half: Half) -> usize {
        self.halves.push(half);
        self.halves.len() - 1
    }
}
