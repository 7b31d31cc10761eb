//! What the allocator is given. `compiler/ir/machine/form.py`, `regalloc/interface.py` and `compiler/tuning.py` say
//! what the fields mean. An `id` stands for the Python object that a record was read from.

use std::sync::Arc;

use super::collections::Mask;

#[derive(Default)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject), pyo3(rename_all = "SCREAMING_SNAKE_CASE"))]
pub struct Tuning {
    pub frame_setup_cycles: i64,
    pub loop_spill_trials: usize,
    pub loop_spill_operations: usize,
    pub routing_segments: usize,
    pub rerouting_price: usize,
    pub repairs_per_live_range: i64,
    pub ascending_list_weight: i64,
    pub pair_candidates: usize,
    pub pair_reach: usize,
    pub pair_hoisting_weight: i64,
    pub pair_positions_per_move: i64,
    pub many_paired_copies: usize,
    pub broken_pair_price: f64,
    pub long_encoding_price: f64,
    pub scarce_class_units: usize,
    pub lane_exchange_depth: usize,
    pub loan_spare_units: usize,
    pub plan_tolerance: f64,
    pub plan_patience: usize,
    pub operand_tries: usize,
    pub move_fusing_reach: usize,
    pub coalescing_reach: usize,
}

#[derive(Default)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Machine {
    pub units: Vec<usize>,
    pub everything: Mask,
    /// By unit.
    pub prices: Vec<i64>,
    pub copies_pairs: bool,
    pub copies_slots: bool,
    pub coalesces: bool,
    pub has_frame: bool,
    pub has_pushes: bool,
    /// Of a spill and a reload, and of a push and a pop.
    pub frame_cycles: (i64, i64),
    pub stack_cycles: (i64, i64),
    pub tuning: Tuning,
}

#[derive(Clone, Copy)]
pub struct Class {
    pub units: Mask,
    pub width: usize,
}

pub type IndexPairs = Vec<(usize, usize)>;

#[derive(Default)]
pub struct Opcode {
    pub id: usize,
    pub syntax: String,
    pub cycles: i64,
    pub defs: Vec<Class>,
    pub uses: Vec<Class>,
    pub ties: IndexPairs,
    pub clobbers: Mask,
    pub commutes: bool,
    pub early: bool,
    pub is_copy: bool,
    pub is_constant: bool,
    pub is_undefined: bool,
    /// The units and the ties that would allow a shorter encoding.
    pub preference: Option<(Mask, IndexPairs)>,
    /// Operands, counting the defs and then the uses, that would like to be in ascending units.
    pub ascending: Vec<usize>,
    /// Its forms with memory operands, by whether the result is a slot and by the use that is.
    pub folds: Vec<(bool, Option<usize>, Arc<Opcode>)>,
}

impl Opcode {
    pub fn folded(&self, result: bool, operand: Option<usize>) -> Option<&Arc<Opcode>> {
        self.folds.iter().find(|fold| (fold.0, fold.1) == (result, operand)).map(|fold| &fold.2)
    }
}

pub struct Instruction {
    pub id: usize,
    pub opcode: Arc<Opcode>,
    pub defs: Vec<usize>,
    pub uses: Vec<usize>,
}

/// A loop, which has one arm, or a branch, which has one or two.
pub struct Control {
    pub id: usize,
    pub is_loop: bool,
    /// How often an arm is taken to run.
    pub trips: i64,
    /// A loop's registers: variable, initial, next and final.
    pub carried: Vec<[usize; 4]>,
    /// The tests at its start and at its end.
    pub before: Vec<Arc<Instruction>>,
    pub after: Vec<Arc<Instruction>>,
    pub arms: Vec<Vec<Item>>,
}

impl Control {
    pub fn tests(&self) -> impl Iterator<Item = &Arc<Instruction>> {
        self.before.iter().chain(&self.after)
    }

    /// Whether control can pass from its start to its end through no arm.
    pub fn is_skippable(&self) -> bool {
        self.arms.len() == 1 && !(self.is_loop && self.before.is_empty())
    }
}

pub enum Item {
    Instruction(Arc<Instruction>),
    Control(Arc<Control>),
}

pub struct Selected {
    pub body: Vec<Item>,
    /// By register.
    pub widths: Vec<usize>,
    /// Registers and their units.
    pub arrivals: IndexPairs,
    pub departures: IndexPairs,
}
