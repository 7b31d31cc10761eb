//! The passes of the register allocator, which this file names in order. `docs/register-allocation.md` describes them.
//!
//! Spilling comes first and settles how many values are in registers at each point. A plan then says which registers,
//! so that few moves are needed. Assignment follows the plan where it can and is right even where it cannot, so the
//! planning passes are free to be heuristic. `compiler/codegen/regalloc/` chooses among attempts and checks the result.

mod assignment;
mod belady;
mod bundles;
mod coalescing;
mod collections;
mod colouring;
mod early_copies;
mod input;
mod ir;
mod linear_scan;
mod live_ranges;
mod liveness;
mod op_info;
mod operand_constraints;
mod pairing;
mod parallel_moves;
mod placed;
mod plan;
mod planner;
mod preferences;
#[cfg(feature = "python")]
pub mod python;
mod routing;
mod spilling;
mod ssa;
mod stack_slots;
mod two_address;

use std::sync::Arc;

use collections::{Mask, Set};
use ir::{Fit, Node, Values};
use liveness::compute_liveness;
use planner::Planner;

/// A function in SSA form, with its liveness: what all attempts start from.
struct SsaFunction {
    body: Vec<Node>,
    values: Values,
    pressure: usize,
}

/// The function spilled down to a limit, on live ranges, and with a plan.
struct Attempt {
    body: Vec<Node>,
    pressure: usize,
    slot_count: usize,
    spilling_cost: i64,
    planner: Planner,
}

impl SsaFunction {
    fn new(selected: &input::Selected, machine: input::Machine) -> Result<Self, String> {
        let (mut body, values) = ssa::build(selected, Arc::new(machine))?;
        let pressure = compute_liveness(&mut body, &mut Set::default());
        Ok(Self { body, values, pressure })
    }

    fn attempt(&self, limit: usize) -> Fit<Attempt> {
        let mut values = self.values.clone();
        let (body, slot_count, spilling_cost, pressure) = if self.pressure > limit {
            let (mut body, slot_count, cost) = spilling::spill(&self.body, &mut values, limit)?;
            let pressure = compute_liveness(&mut body, &mut Set::default());
            (body, slot_count, cost, pressure)
        } else {
            (self.body.clone(), 0, 0, self.pressure)
        };
        let (body, range_count) = two_address::join_ties(body, &values);
        let planner = Planner::new(live_ranges::LiveRanges::build(&body, range_count, values.machine));
        Ok(Attempt { body, pressure, slot_count, spilling_cost, planner })
    }
}

impl Attempt {
    fn finish(&self, live_out: Mask) -> Fit<Vec<placed::Step>> {
        let (live, machine) = (&self.planner.all.live, &self.planner.all.live.machine);
        let steps = assignment::assign(&self.body, live, self.planner.plan.clone())?;
        Ok(if machine.coalesces {
            coalescing::coalesce(steps, live_out, machine.tuning.coalescing_reach)
        } else {
            steps
        })
    }
}

/// What an attempt counts against the job's limit of work. Spilling looks at every live value now and then.
fn work(body: &[Node], pressure: f64) -> f64 {
    let each = body.iter().map(|node| match node {
        Node::Op(_) => 90.0 + pressure / 20.0,
        Node::Region(region) => pressure + 2.0 * region.arms.iter().map(|arm| work(arm, pressure)).sum::<f64>(),
    });
    each.sum()
}
