//! Making a loop's unavoidable moves early enough to save another.
//!
//! In a shift register, or a Feistel network, each variable moves to its neighbour's register and a new value enters
//! at the end. If those moves wait for the end of the trip, the new value is computed elsewhere and moved too. Made
//! just before the new value begins, they leave its own register free for it.

use super::collections::{ListMap, Map};
use super::input::Machine;
use super::ir::{Node, Op, Region};
use super::op_info::Role;

/// It needs a loop on live ranges, of which there are `count`, and changes only a body that is one basic block.
pub fn make_early_copies(region: &mut Region, machine: &Machine, count: &mut usize) {
    let Some(body) = region.arms[0].iter().map(Node::op).collect::<Option<Vec<_>>>() else { return };
    let (variables, nexts) = (region.each(|phi| phi.variables[0]), region.each(|phi| phi.nexts[0]));
    let (mut born, mut last_use) = (Map::default(), Map::default());
    for (index, op) in body.iter().enumerate() {
        born.extend(op.info.untied_defs.iter().map(|&d| (op.defs[d], index)));
        last_use.extend(op.uses.iter().map(|&range| (range, index)));
    }
    // The phis that must take their next values before this index to free a phi's register, in order.
    let procession = |mut phi: usize, index: usize| {
        let mut line = Vec::new();
        loop {
            match (0..nexts.len()).filter(|&taker| nexts[taker] == variables[phi]).collect::<Vec<_>>()[..] {
                [] => return (!last_use.get(&variables[phi]).is_some_and(|&last| last >= index)).then_some(line),
                [taker] => phi = taker,
                _ => return None,
            }
            line.insert(0, phi);
        }
    };
    let shifted = (0..nexts.len()).filter(|&phi| nexts.contains(&variables[phi]));
    let mut shifted: Vec<_> = shifted.filter_map(|phi| Some((*born.get(&nexts[phi])?, phi))).collect();
    shifted.sort_unstable();
    let mut batches = ListMap::<usize, Vec<Vec<usize>>>::default();
    for (birth, phi) in shifted {
        // Moves that are made together can be made in pairs.
        let found = batches.keys().chain([birth]).find_map(|index| Some((index, procession(phi, index)?)));
        found.into_iter().for_each(|(index, line)| batches.at(index).push(line));
    }
    batches.0.retain(|(_, lines)| !machine.copies_pairs || lines.len() > 1 || lines[0].len() == 1);

    let mut names = Map::default();
    for (index, node) in std::mem::take(&mut region.arms[0]).into_iter().enumerate() {
        let Node::Op(mut op) = node else { unreachable!("the body is one basic block") };
        let lines = batches.remove(index).unwrap_or_default();
        let mut steps: Vec<_> = lines.into_iter().flat_map(|line| line.into_iter().enumerate()).collect();
        steps.sort_by_key(|step| step.0);
        for (_, phi) in steps {
            let old = std::mem::replace(&mut region.phis[phi].nexts[0], *count);
            names.insert(old, *count);
            region.arms[0].push(Op::copy(Role::Move, machine, *count, old, &op));
            *count += 1;
        }
        op.rename(&names);
        region.arms[0].push(Node::Op(op));
    }
}
