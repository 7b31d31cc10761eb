//! Allocated code, as `compiler/codegen/regalloc/placed.py` describes it.

use std::sync::Arc;

use super::collections::Mask;
use super::input::{Class, Instruction};
use super::ir::Half;

/// A unit, or the complement of a slot's number, or `STACK`.
pub type Location = i32;
pub const STACK: Location = -(1 << 30);

pub fn slot(number: usize) -> Location {
    !(number as Location)
}

/// The units of a register; none for a place in memory.
pub fn units_at(location: Location, width: usize) -> Mask {
    u32::try_from(location).map_or(0, |unit| ((1 << width) - 1) << unit)
}

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub width: usize,
    /// The id of the instruction whose note it has, or `NONE`.
    pub note: usize,
}

#[derive(Clone)]
pub struct Placed {
    pub source: Arc<Instruction>,
    pub defs: Vec<Location>,
    pub uses: Vec<Location>,
}

/// The location, the half, and whether it changes, is live at the top and is live at the end.
pub type Claim = (Location, Half, bool, bool, bool);

#[derive(Clone)]
pub struct PlacedRegion {
    pub id: usize,
    pub before: Vec<Step>,
    pub arms: Vec<Vec<Step>>,
    pub after: Vec<Step>,
    pub claims: Vec<Claim>,
}

#[derive(Clone)]
pub enum Step {
    Instruction(Placed),
    Move(Move),
    Swap(Location, Location),
    Region(Box<PlacedRegion>),
}

impl Step {
    /// The units that it may write, and those that it may read.
    pub fn touched(&self) -> (Mask, Mask) {
        let operands = |locations: &[Location], classes: &[Class]| {
            locations.iter().zip(classes).fold(0, |mask, (&location, class)| mask | units_at(location, class.width))
        };
        match self {
            Self::Instruction(Placed { source, defs, uses }) => {
                (operands(defs, &source.opcode.defs) | source.opcode.clobbers, operands(uses, &source.opcode.uses))
            }
            Self::Move(step) => (units_at(step.to, step.width), units_at(step.from, step.width)),
            Self::Swap(a, b) => (units_at(*a, 1) | units_at(*b, 1), units_at(*a, 1) | units_at(*b, 1)),
            Self::Region(_) => (Mask::MAX, Mask::MAX),
        }
    }
}
