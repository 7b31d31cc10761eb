//! A linear map as sums of rotated and masked limbs, by Horner's rule if it is a matrix over a field.

use super::collections::{commonest, connected, grouped, Map};
use super::gather::Draft;
use super::router::Recipes;
use super::step::{Emitter, Imm, Kernel, Kind, Limb, Operand, Step, Value};

/// A limb, rotated left.
type Term = (Value, usize);
/// For each power of x in one result: masks, and the terms under each.
pub type Polynomial = Vec<Vec<(u64, Vec<Term>)>>;
/// The width of a cell, what x to that power comes to, and for each result the mask of its cells' lowest bits.
pub type Field = (usize, u64, Vec<u64>);

pub fn synthesise(
    recipes: &mut Recipes,
    mut results: Vec<Polynomial>,
    sources: usize,
    field: Option<Field>,
) -> (f64, Kernel) {
    let (mut emitter, mut outputs, mut weight) = (Emitter::new(sources), vec![Imm(0); results.len()], 0.0);
    let read = |result: &Polynomial| result.iter().flatten().flat_map(|sum| &sum.1).map(|term| term.0).collect();
    let reads: Vec<Vec<Value>> = results.iter().map(read).collect();
    for members in connected(&reads) {
        let mut draft = Draft::new(&mut recipes.prices, &vec![0; sources]);
        let mut parts: Vec<_> = members.iter().map(|&member| std::mem::take(&mut results[member])).collect();
        let terms: usize = members.iter().map(|&member| reads[member].len()).sum();
        recipes.work += 50 * terms;
        if terms <= recipes.tuning.most_terms_to_factor {
            let sums = parts.iter_mut().flatten().flatten().map(|sum| &mut sum.1).collect();
            recipes.work += factor_pairs(&mut draft, sums);
        }
        let mut totals = Vec::new();
        for (&member, part) in members.iter().zip(&parts) {
            let mut total = None;
            for sums in part.iter().rev() {
                if let Some((cell, reduction, starts)) = &field {
                    total = total.map(|limb| times_x(&mut draft, limb, *cell, *reduction, starts[member]));
                }
                for (mask, terms) in sums {
                    let sum = masked_sum(&mut draft, *mask, terms);
                    total = draft.out.join(Kind::Xor, total, sum);
                }
            }
            totals.push(total.map_or(Imm(0), Limb));
        }
        let kernel = Kernel { steps: just_in_time(draft.out.steps, &totals), outputs: totals };
        members.into_iter().zip(emitter.inline(&kernel, 0..sources as Value)).for_each(|(at, new)| outputs[at] = new);
        weight += recipes.prices.weight_with_copies(&kernel.steps, recipes.tuning);
    }
    (weight, Kernel { steps: emitter.steps, outputs })
}

/// Paar's greedy method, with pairs that differ by a common rotation counted as one. Returns the work done.
fn factor_pairs(draft: &mut Draft, mut sums: Vec<&mut Vec<Term>>) -> usize {
    let mut work = 0;
    loop {
        work += sums.iter().map(|terms| terms.len().pow(2)).sum::<usize>() / 4;
        let mut pairs = Vec::new();
        for mut terms in sums.iter().map(|terms| terms.to_vec()) {
            terms.sort_unstable();
            for (i, &(a, r)) in terms.iter().enumerate() {
                let distance = |b, s| if a == b { draft.turn(r, s).min(draft.turn(s, r)) } else { draft.turn(r, s) };
                pairs.extend(terms[i + 1..].iter().map(|&(b, s)| (a, b, distance(b, s))));
            }
        }
        let Some(((a, b, distance), 2..)) = commonest(pairs) else { return work };
        let turned = draft.bring(b, distance, draft.ones, 0);
        let both = draft.out.op(Kind::Xor, a, Limb(turned));
        for terms in &mut sums {
            for (_, turn) in Vec::clone(terms).into_iter().filter(|term| term.0 == a) {
                let find = |wanted| terms.iter().position(|&term| term == wanted);
                if let (Some(own), Some(partner)) = (find((a, turn)), find((b, (turn + distance) % draft.bits))) {
                    terms[own] = (both, turn);
                    terms.remove(partner);
                }
            }
        }
    }
}

fn masked_sum(draft: &mut Draft, mask: u64, terms: &[Term]) -> Value {
    let mut by_turn = grouped(terms.iter().map(|&(value, turn)| (turn, value)));
    by_turn.sort_unstable();
    let mut total = None;
    for (turn, values) in by_turn {
        let sum = values[1..].iter().fold(values[0], |sum, &value| draft.out.op(Kind::Xor, sum, Limb(value)));
        let turned = draft.bring(sum, turn, mask, 0);
        total = draft.out.join(Kind::Xor, total, turned);
    }
    let total = total.expect("a mask has terms");
    if mask == draft.ones {
        return total;
    }
    draft.out.op(Kind::And, total, Imm(mask))
}

/// Each cell of the limb; `starts` marks their lowest bits.
fn times_x(draft: &mut Draft, limb: Value, cell: usize, reduction: u64, starts: u64) -> Value {
    let (out, top) = (&mut draft.out, cell - 1);
    if cell == draft.bits {
        let overflows = out.shift(Kind::Spread, limb, top);
        let carried = out.op(Kind::And, overflows, Imm(reduction));
        let shifted = out.shift(Kind::Shl, limb, 1);
        return out.op(Kind::Xor, shifted, Limb(carried));
    }
    let tops = out.op(Kind::And, limb, Imm(starts << top));
    let lowered = out.shift(Kind::Shr, tops, top);
    let mut filled = out.op(Kind::Sub, tops, Limb(lowered));
    if reduction >> top != 0 {
        filled = out.op(Kind::Or, filled, Limb(tops));
    }
    let rest = out.op(Kind::And, limb, Imm((starts << top) - starts));
    let shifted = out.shift(Kind::Shl, rest, 1);
    let carried = out.op(Kind::And, filled, Imm(starts * reduction));
    out.op(Kind::Xor, shifted, Limb(carried))
}

/// The steps in depth-first order, so that a shared pair is not computed long before its first use.
fn just_in_time(steps: Vec<Step>, outputs: &[Operand]) -> Vec<Step> {
    let mut making: Map<_, _> = steps.into_iter().filter_map(|step| Some((Limb(step.results[0]?), step))).collect();
    let (mut pending, mut ordered): (Vec<_>, _) = (outputs.iter().rev().copied().collect(), Vec::new());
    while let Some(&operand) = pending.last() {
        match making.get(&operand).and_then(|step| step.args.iter().find(|arg| making.contains_key(arg))) {
            Some(&missing) => pending.push(missing),
            None => ordered.extend(pending.pop().and_then(|done| making.remove(&done))),
        }
    }
    ordered
}
