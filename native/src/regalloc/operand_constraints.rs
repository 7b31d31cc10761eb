//! Finding units for a few operands that constrain one another, by backtracking from the cheapest choices.

use super::collections::{units_in, Mask};

pub struct Operand {
    /// Its units, the best first.
    choices: Vec<usize>,
    /// The operand that must have the next unit.
    high: Option<usize>,
}

impl Operand {
    /// The `favourite` goes first, if it is allowed.
    pub fn new<K: PartialOrd>(allowed: Mask, favourite: usize, high: Option<usize>, cost: impl Fn(usize) -> K) -> Self {
        let mut priced: Vec<_> = units_in(allowed).map(|unit| (unit != favourite, cost(unit), unit)).collect();
        priced.sort_by(|a, b| a.partial_cmp(b).expect("every cost is a number"));
        Self { choices: priced.into_iter().map(|each| each.2).collect(), high }
    }
}

/// The first thing that `accept` makes of units for all the operands. `may_share` says which two can have the same one.
pub fn satisfy<T>(
    operands: &[Operand],
    mut tries: usize,
    may_share: impl Fn(usize, usize) -> bool,
    accept: impl Fn(&[usize]) -> Option<T>,
) -> Option<T> {
    let mut order: Vec<usize> =
        (0..operands.len()).filter(|&at| operands.iter().all(|low| low.high != Some(at))).collect();
    order.sort_by_key(|&at| operands[at].choices.len());
    let halves = |at: usize| [at].into_iter().chain(operands[at].high);
    // For each operand of `order` up to the present one, how many of its choices have been tried.
    let (mut units, mut tried) = (vec![0; operands.len()], vec![0]);
    while let Some(depth) = tried.len().checked_sub(1) {
        let Some(&unit) = order.get(depth).and_then(|&at| operands[at].choices.get(tried[depth])) else {
            if let Some(result) = (depth == order.len()).then(|| accept(&units)).flatten() {
                return Some(result);
            }
            tried.pop();
            continue;
        };
        (tries, tried[depth]) = (tries.checked_sub(1)?, tried[depth] + 1);
        halves(order[depth]).zip(unit..).for_each(|(half, unit)| units[half] = unit);
        let mut settled = order[..depth].iter().flat_map(|&at| halves(at));
        if settled.all(|other| halves(order[depth]).all(|half| units[other] != units[half] || may_share(other, half))) {
            tried.push(0);
        }
    }
    None
}
