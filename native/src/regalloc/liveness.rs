//! Where values die, and how many units are needed at once.

use super::collections::{present, Set, NONE};
use super::ir::{Node, Region};

/// Given what is live at the end, fill in what operations and regions say of liveness, and return the pressure.
///
/// Constants and loads that nothing reads are removed. `live` is left as what is live at the start.
pub fn compute_liveness(body: &mut Vec<Node>, live: &mut Set<usize>) -> usize {
    let mut pressure = live.len();
    body.reverse();
    body.retain_mut(|node| {
        match node {
            Node::Op(op) => {
                op.unused = op.defs.iter().copied().filter(|value| !live.remove(value)).collect();
                if op.info.is_rematerialisable && op.unused.len() == op.defs.len() {
                    return false;
                }
                let outliving = live.len();
                op.dying = op.uses.iter().copied().filter(|&value| live.insert(value)).collect();
                pressure = pressure.max(outliving + op.info.demand(&op.uses, &op.dying));
            }
            Node::Region(region) => {
                region_liveness(region, live);
                live.retain(|&value| region.phis.iter().all(|phi| phi.result != value));
                region.live_through = live.clone();
                pressure = pressure.max(live.len() + region.pressure);
                live.extend(region.initials());
            }
        }
        true
    });
    body.reverse();
    pressure
}

fn region_liveness(region: &mut Region, live_out: &Set<usize>) {
    for phi in region.phis.iter_mut().filter(|phi| !phi.changes && !live_out.contains(&phi.result)) {
        phi.result = NONE;
        if !region.control.is_loop {
            phi.nexts.fill(NONE);
        }
    }
    (region.pressure, region.live_in) = (region.phis.len(), Vec::new());
    for (index, arm) in region.arms.iter_mut().enumerate() {
        let mut live = present(region.phis.iter().map(|phi| phi.nexts[index])).into_iter().collect();
        region.pressure = region.pressure.max(compute_liveness(arm, &mut live));
        region.live_in.push(live);
    }
}
