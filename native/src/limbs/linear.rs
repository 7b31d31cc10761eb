//! A linear map as sums of rotated and masked limbs, by Horner's rule if it is a matrix over a field.

use super::collections::{connected, counted, grouped, lightest, Map};
use super::gather::Draft;
use super::router::Recipes;
use super::step::{Emitter, Imm, Kernel, Kind, Limb, Operand, Step, Value};
use crate::random::Random;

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
        let parts: Vec<_> = members.iter().map(|&member| std::mem::take(&mut results[member])).collect();
        let field = field.as_ref().map(|(cell, x, starts)| (*cell, *x, members.iter().map(|&at| starts[at]).collect()));
        let (own, kernel) = cheapest(recipes, &parts, sources, field);
        members.into_iter().zip(emitter.inline(&kernel, 0..sources as Value)).for_each(|(at, new)| outputs[at] = new);
        weight += own;
    }
    (weight, Kernel { steps: emitter.steps, outputs })
}

/// The first trial is greedy. The others break its ties by chance, and only their prices tell them apart.
fn cheapest(recipes: &mut Recipes, parts: &[Polynomial], sources: usize, field: Option<Field>) -> (f64, Kernel) {
    let (tuning, lengths) = (recipes.tuning, parts.iter().flatten().flatten().map(|sum| sum.1.len()));
    let (terms, pairs) = lengths.fold((0, 0), |(terms, pairs), n| (terms + n, pairs + n * n.saturating_sub(1) / 2));
    let factors = terms <= tuning.most_terms_to_factor;
    let trials = if factors { (tuning.factoring_work / (terms * pairs + 1)).clamp(1, 1 + 4 * pairs) } else { 1 };
    recipes.work += 50 * terms;
    lightest((0..trials.min(tuning.most_factorings)).map(|trial| {
        let (mut draft, mut parts) = (Draft::new(&mut recipes.prices, &vec![0; sources]), parts.to_vec());
        if factors {
            let sums = parts.iter_mut().flatten().flatten().map(|sum| &mut sum.1).collect();
            recipes.work += factor_pairs(&mut draft, sums, (trial > 0).then(|| Random::new(trial as u64)));
        }
        let mut totals = Vec::new();
        for (member, part) in parts.iter().enumerate() {
            let mut total = None;
            for sums in part.iter().rev() {
                if let Some((cell, reduction, starts)) = &field {
                    total = total.map(|limb| times_x(&mut draft, limb, *cell, *reduction, starts[member]));
                }
                for (mask, terms) in sums {
                    let sum = masked_sum(&mut draft, *mask, terms, trial % 2 == 1);
                    total = draft.out.join(Kind::Xor, total, sum);
                }
            }
            totals.push(total.map_or(Imm(0), Limb));
        }
        let kernel = Kernel { steps: just_in_time(draft.out.steps, &totals), outputs: totals };
        (recipes.prices.weight_with_copies(&kernel.steps, tuning), kernel)
    }))
}

/// Paar's greedy method, with pairs that differ by a common rotation counted as one. Returns the work done.
///
/// With `dice`, one of the commonest pairs is drawn, and then those like it follow, so that all slices fare alike.
fn factor_pairs(draft: &mut Draft, mut sums: Vec<&mut Vec<Term>>, mut dice: Option<Random>) -> usize {
    let (mut work, mut likings) = (0, Map::default());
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
        let mut liking = |&(a, b, distance): &(Value, Value, usize)| {
            *likings.entry((a == b, distance)).or_insert_with(|| dice.as_mut().map_or(0, |dice| dice.below(1 << 16)))
        };
        let recurring = counted(pairs).into_iter().rev().filter(|&(_, count)| count > 1);
        let Some((pair, _)) = recurring.max_by_key(|(pair, count)| 3 * (count << 16) / 4 + liking(pair)) else {
            return work;
        };
        let (a, b, distance) = if liking(&pair) % 2 == 0 { pair } else { (pair.1, pair.0, draft.turn(pair.2, 0)) };
        let turned = draft.bring(b, distance, draft.ones, 0);
        let both = draft.out.op(Kind::Xor, a, Limb(turned));
        for terms in &mut sums {
            let mut turns: Vec<_> = terms.iter().filter(|term| term.0 == a).map(|term| term.1).collect();
            if dice.is_some() {
                // The term that is best left over is the one that has just been turned.
                turns.sort_by_key(|&turn| (turn != 0, a == b && turn == distance));
            }
            for turn in turns {
                let find = |wanted| terms.iter().position(|&term| term == wanted);
                if let (Some(own), Some(partner)) = (find((a, turn)), find((b, (turn + distance) % draft.bits))) {
                    terms[own] = (both, turn);
                    terms.remove(partner);
                }
            }
        }
    }
}

/// If `nested`, the sum so far is turned on to the next term, so that no rotation is longer than a gap.
fn masked_sum(draft: &mut Draft, mask: u64, terms: &[Term], nested: bool) -> Value {
    let mut by_turn = grouped(terms.iter().map(|&(value, turn)| (turn, value)));
    by_turn.sort_unstable();
    if nested {
        by_turn.reverse();
    }
    let mut total = None;
    for (at, (turn, values)) in by_turn.iter().enumerate() {
        let sum = values[1..].iter().fold(values[0], |sum, &value| draft.out.op(Kind::Xor, sum, Limb(value)));
        total = if nested {
            let (next, wanted) = by_turn.get(at + 1).map_or((0, mask), |next| (next.0, draft.ones));
            draft.out.join(Kind::Xor, total, sum).map(|sum| draft.bring(sum, turn - next, wanted, 0))
        } else {
            let turned = draft.bring(sum, *turn, mask, 0);
            draft.out.join(Kind::Xor, total, turned)
        };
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
