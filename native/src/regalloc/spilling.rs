//! Spilling. It needs liveness; afterwards no point needs more units than the limit.
//!
//! Straight-line code follows Belady's rule, in `belady`. Regions are spilled from the inside out, each by itself.
//! One that fits is left alone, and it is for the block around it to put aside the values that are merely live through
//! it. One that does not fit gets the whole machine, and must choose which phis are in registers at its edges. For a
//! loop, that is a guess refined by trial: the next trip should start with the values that one trip ends up holding.
//!
//! With pushes in place of a frame, nothing may be in memory at an edge but what was there all along.

use super::belady::{Belady, Spilled, Spiller};
use super::collections::{Map, Set, NONE};
use super::ir::{DoesNotFit, Fit, Node, Phi, Region, Values};
use super::stack_slots::assign_slots;

/// Returns the new body, its number of slots, and the cycles added to a call.
pub fn spill(body: &[Node], values: &mut Values, limit: usize) -> Fit<(Vec<Node>, usize, i64)> {
    let machine = values.machine.clone();
    let mut attempt = |pushes| -> Fit<Spilled<Vec<Node>>> {
        let mut spiller = Spiller { values, limit, pushes, regions: Map::default() };
        spill_regions(&mut spiller, body)?;
        let mut walk = Belady::new(&mut spiller);
        walk.run(body)?;
        Ok(walk.finish())
    };
    let mut best = if machine.has_pushes || !machine.has_frame { attempt(true).ok() } else { None };
    if machine.has_frame && !best.as_ref().is_some_and(|pushed| pushed.cost == 0) {
        let mut framed = attempt(false)?;
        framed.cost += machine.tuning.frame_setup_cycles;
        best = best.filter(|pushed| pushed.cost <= framed.cost).or(Some(framed));
    }
    let best = best.ok_or(DoesNotFit)?;
    let (body, slot_count) = assign_slots(best.code, values, &best.aliases);
    Ok((body, slot_count, best.cost))
}

fn spill_regions(spiller: &mut Spiller, body: &[Node]) -> Fit {
    for node in body {
        let Node::Region(region) = node else { continue };
        let spilled = match region.pressure > spiller.limit {
            true => spill_region(spiller, region)?,
            false => Spilled { code: region.clone(), cost: 0, aliases: Map::default() },
        };
        spiller.regions.insert(region.control.id, spilled);
    }
    Ok(())
}

fn spill_region(spiller: &mut Spiller, region: &Region) -> Fit<Spilled<Region>> {
    region.arms.iter().try_for_each(|arm| spill_regions(spiller, arm))?;
    let (machine, phis, limit) = (spiller.values.machine.clone(), &region.phis, spiller.limit);
    let length = region.arms.iter().map(Vec::len).sum();
    let mut first_uses = Map::default();
    for (index, node) in region.arms.iter().flatten().enumerate() {
        node.inputs().into_iter().for_each(|value| _ = first_uses.entry(value).or_insert(index));
    }
    let soonest = region.each(|phi| *first_uses.get(&phi.variables[0]).unwrap_or(&length));
    let may_leave: Vec<bool> = (phis.iter())
        .map(|phi| match phi.allowed {
            0 => !spiller.pushes || (!phi.changes && spiller.values.constants.contains_key(&phi.initial)),
            _ => !spiller.pushes && folding_price(region, phi).is_some(),
        })
        .collect();
    let trimmed = |mut head: Vec<usize>| {
        // Moving a phi's value from slot to slot takes a register.
        let held = &head[..limit.min(head.len())];
        let room = limit.saturating_sub((0..phis.len()).any(|at| phis[at].changes && !held.contains(&at)).into());
        let left_out = head.split_off(room.min(head.len()));
        left_out.iter().all(|&at| may_leave[at]).then_some(head).ok_or(DoesNotFit)
    };
    let mut ranked: Vec<usize> = (0..phis.len()).collect();
    ranked.sort_by_key(|&at| (may_leave[at], soonest[at]));
    let trials = if region.control.is_loop { machine.tuning.loop_spill_trials } else { 1 };
    let (mut head, mut tried, mut best) = (trimmed(ranked.clone())?, Vec::new(), None::<Spilled<Region>>);
    while !tried.contains(&head)
        && tried.len() < trials
        && tried.len().saturating_sub(1) * length < machine.tuning.loop_spill_operations
    {
        let (trial, settled) = spill_arms(spiller, region, &head, &soonest)?;
        best = best.filter(|best| best.cost <= trial.cost).or(Some(trial));
        tried.push(head);
        head = trimmed(ranked.iter().copied().filter(|&at| settled[at] || !may_leave[at]).collect())?;
    }
    best.ok_or(DoesNotFit)
}

/// What it adds to a trip if the region's tests work on a counter in the frame, where they can.
fn folding_price(region: &Region, phi: &Phi) -> Option<i64> {
    if phi.allowed == 0 || phi.half == NONE || !phi.changes || phi.initial == NONE {
        return None;
    }
    let mut price = 0;
    for test in region.control.tests() {
        let (opcode, updates) = (&test.opcode, !test.defs.is_empty());
        let mentions = test.defs.iter().chain(&test.uses).filter(|&&register| register == phi.half / 2).count();
        if mentions > 0 {
            let is_alone = test.uses.len() == 1 && mentions == test.defs.len() + 1 && opcode.uses[0].width == 1;
            let folded = opcode.folded(updates, (!updates).then_some(0));
            price += folded.filter(|_| is_alone && updates != opcode.ties.is_empty())?.cycles - opcode.cycles;
        }
    }
    Some(price)
}

/// Spill with the phis of `head` in registers. Also says of each phi whether it would have liked to be.
fn spill_arms(
    spiller: &mut Spiller,
    region: &Region,
    head: &[usize],
    soonest: &[usize],
) -> Fit<(Spilled<Region>, Vec<bool>)> {
    let in_register: Vec<bool> = (0..region.phis.len()).map(|at| head.contains(&at)).collect();
    let chosen = |wanted| region.phis.iter().zip(&in_register).filter(move |each| *each.1 == wanted).map(|each| each.0);
    let mut cost: i64 = chosen(false).filter_map(|phi| folding_price(region, phi)).sum();
    let (mut arms, mut aliases, mut borrowed, mut settled) = (Vec::new(), Map::default(), Set::default(), Vec::new());
    for (index, arm) in region.arms.iter().enumerate() {
        let mut walk = Belady::new(spiller);
        walk.enter(region, index, &in_register, soonest);
        walk.run(arm)?;
        settled = region.phis.iter().map(|phi| walk.has_kept(phi.variables[index], phi.nexts[index])).collect();
        borrowed.extend(walk.leave(region, index, &in_register)?);
        let spilled = walk.finish();
        arms.push(spilled.code);
        aliases.extend(spilled.aliases);
        cost += spilled.cost;
    }
    let changing = chosen(false).filter(|phi| phi.changes).map(|phi| (phi.clone(), phi.variables[0]));
    let invariant = region.phis.iter().filter(|phi| !phi.changes && borrowed.contains(&phi.initial));
    let in_frame = changing.chain(invariant.map(|phi| (phi.clone(), phi.initial))).collect();
    let code =
        Region { phis: chosen(true).cloned().collect(), arms, pressure: spiller.limit, in_frame, ..region.clone() };
    Ok((Spilled { code, cost: cost * region.control.trips, aliases }, settled))
}
