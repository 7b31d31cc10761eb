//! Moving many bits at once: shifts of whole words, byte swaps, and networks of swap-moves.
//!
//! Each function emits a first stage and restates the patterns in terms of its results, or emits nothing where it does
//! not apply. Whatever is still out of place is then gathered limb by limb.

use super::collections::{commonest, counted, distinct, grouped, lightest, Map, Set};
use super::gather::{low_ones, mask_of, Draft, Pattern, Place};
use super::step::{Imm, Kind, Limb, Step, Value};

/// The limbs that supply the high and the low part of a shifted limb.
type Funnel = [Option<Value>; 2];
/// For each bit of a limb: its position, and the pattern and the position that it is bound for.
type Cargo = Vec<(usize, usize, usize)>;

pub fn swap_bytes(draft: &mut Draft, patterns: &mut [Pattern]) {
    if draft.prices.has(Kind::SwapBytes) {
        for (_, place) in patterns.iter_mut().flat_map(|pattern| &mut pattern.bits) {
            *place = (draft.once(Step::new(Kind::SwapBytes, &[Limb(place.0)], 0)), place.1 ^ (draft.bits - 8));
        }
    }
}

/// A byte whose bits wrap round is first rotated alone.
pub fn turn_bytes(draft: &mut Draft, patterns: &mut [Pattern]) {
    if !draft.prices.has(Kind::RotlByte) {
        return;
    }
    let motion = |at: usize, (value, source): Place| (value, source / 8, (at + 8 - source % 8) % 8);
    for pattern in patterns {
        let motions = pattern.bits.iter().map(|&(at, place)| (at, motion(at, place)));
        let sides: Set<_> = motions.map(|(at, motion)| (motion, at % 8 < motion.2)).collect();
        for (at, place) in &mut pattern.bits {
            let own @ (value, byte, turn) = motion(*at, *place);
            if sides.contains(&(own, false)) && sides.contains(&(own, true)) {
                let low = draft.bring(value, draft.turn(8 * byte, 0), 0xFF, 0);
                *place = (draft.once(Step::new(Kind::RotlByte, &[Limb(low)], turn)), *at % 8);
                draft.zeros.insert(place.0, draft.ones & !0xFF);
            }
        }
    }
}

/// A narrow word that is followed by a copy of itself has all its rotations among its shifts.
pub fn double(draft: &mut Draft, patterns: &mut [Pattern]) {
    let sources = distinct(patterns.iter().flat_map(|pattern| &pattern.bits).map(|bit| bit.1));
    let (value, width) = (sources[0].0, sources.len());
    if draft.prices.has(Kind::Insert) && 2 * width <= draft.bits && sources.iter().all(|s| s.0 == value && s.1 < width)
    {
        let insert = Step::new(Kind::Insert, &[Limb(value); 2], 0);
        let twice = draft.once(Step { offset: width as i64, size: width, ..insert });
        for pattern in patterns {
            let (_, (_, turn)) = pattern.bits[0];
            for (_, place) in &mut pattern.bits {
                *place = (twice, if place.1 < turn { place.1 + width } else { place.1 });
            }
        }
    }
}

/// A bit that one limb wants in so many places is first copied to all.
pub fn spread(draft: &mut Draft, patterns: &mut [Pattern], least_uses: usize) {
    for pattern in patterns {
        let uses: Map<_, _> = counted(pattern.bits.iter().map(|bit| bit.1)).into_iter().collect();
        for (at, place) in pattern.bits.iter_mut().filter(|bit| uses[&bit.1] >= least_uses) {
            *place = (draft.once(Step::new(Kind::Spread, &[Limb(place.0)], place.1)), *at);
        }
    }
}

/// Find the shift that supplies most of each limb, and chain limbs with one shift into words.
pub fn shift_words(draft: &mut Draft, patterns: &mut [Pattern]) {
    let shifts: Vec<_> = patterns.iter().map(|pattern| main_shift(draft, pattern)).collect();
    let by_turn = grouped(shifts.iter().enumerate().map(|(number, shift)| (shift.0, number)));
    for (turn, members) in by_turn.into_iter().filter(|group| group.0 != 0) {
        let clean = members.iter().any(|&member| patterns[member].zeros != 0);
        let mut funnels = distinct(members.iter().map(|&member| shifts[member].1));
        while !funnels.is_empty() {
            let chain = take_chain(&mut funnels);
            if chain.len() == 1 && !matches!(chain[0], [Some(high), Some(low)] if high != low) {
                continue;
            }
            for (funnel, result) in chain.iter().zip(shift_word(draft, &chain, turn, clean)) {
                for &member in members.iter().filter(|&&member| shifts[member].1 == *funnel) {
                    for (at, place) in &mut patterns[member].bits {
                        if funnel[usize::from(*at < turn)] == Some(place.0) && draft.turn(turn, *at) == place.1 {
                            *place = (result, *at);
                        }
                    }
                }
            }
        }
    }
}

fn main_shift(draft: &Draft, pattern: &Pattern) -> (usize, Funnel) {
    let (turn, _) = commonest(pattern.bits.iter().map(|&(at, place)| draft.turn(place.1, at))).expect("it has bits");
    let supplier = |wrap| {
        let shifted = pattern.bits.iter().filter(|&&(at, (_, source))| at + wrap == source + turn);
        commonest(shifted.map(|(_, place)| place.0)).map(|(value, _)| value)
    };
    (turn, [0, draft.bits].map(supplier))
}

/// A run in which each limb's low part comes from the source of the high part of the one before.
fn take_chain(funnels: &mut Vec<Funnel>) -> Vec<Funnel> {
    let first = funnels.iter().position(|[_, low]| low.is_none() || funnels.iter().all(|[high, _]| high != low));
    let mut chain = vec![funnels.remove(first.unwrap_or(0))];
    while let Some(at) = funnels.iter().position(|[_, low]| low.is_some() && *low == chain[chain.len() - 1][0]) {
        chain.push(funnels.remove(at));
    }
    chain
}

fn shift_word(draft: &mut Draft, chain: &[Funnel], turn: usize, clean: bool) -> Vec<Value> {
    let (bottom, top) = (chain[0][1], chain[chain.len() - 1][0]);
    let values: Vec<_> = chain.iter().map(|_| draft.out.fresh()).collect();
    let word = |kind, side: usize, amount, clean| {
        let args: Vec<_> = chain.iter().map(|funnel| funnel[side].map_or(Imm(0), Limb)).collect();
        Step { results: values.iter().copied().map(Some).collect(), clean, ..Step::new(kind, &args, amount) }
    };
    let mut left = word(Kind::Shl, 0, turn, clean && bottom.is_none());
    let mut right = word(Kind::Shr, 1, draft.bits - turn, clean && top.is_none());
    if let Some(bottom) = bottom {
        left.results.insert(0, None);
        left.args.insert(0, Limb(bottom));
    } else if clean {
        draft.zeros.insert(values[0], low_ones(turn));
    }
    if let Some(top) = top {
        right.results.push(None);
        right.args.push(Limb(top));
    } else if clean {
        draft.zeros.insert(values[values.len() - 1], draft.ones & !low_ones(turn));
    }
    let ring = (bottom.is_some() && bottom == top).then(|| word(Kind::Rotl, 0, turn, true));
    let (_, best) = lightest(ring.into_iter().chain([left, right]).map(|way| (draft.prices.weight(&way), way)));
    draft.out.steps.push(best);
    values
}

/// Limbs that are at most half full are paired first, where the two are bound for the same limbs.
pub fn pack_and_swap(draft: &mut Draft, patterns: &mut [Pattern]) {
    let mut packed = false;
    while pack(draft, patterns) {
        packed = true;
    }
    if packed {
        swap_moves(draft, patterns);
    }
}

fn pack(draft: &mut Draft, patterns: &mut [Pattern]) -> bool {
    let limbs = cargoes(patterns);
    let used = limbs.iter().flat_map(|limb| &limb.1).fold(0, |all, bit| all | bit.0);
    let fits = |span: &usize| used & span == 0 && limbs.iter().all(|limb| side(&limb.1, *span).is_some());
    let spans = (0..draft.bits.ilog2()).map(|i| 1 << i).filter(fits).filter(|_| limbs.len() > patterns.len());
    let halves = |span: usize| {
        let bound = |cargo: &Cargo| cargo.iter().map(|&(at, number, to)| (at, number, to & !span)).collect::<Cargo>();
        let pairs = grouped(limbs.iter().map(|limb| (bound(&limb.1), limb)));
        pairs.iter().all(|pair| pair.1.len() == 2).then_some((span, pairs))
    };
    let Some((span, pairs)) = spans.filter_map(halves).next() else { return false };
    for (_, pair) in pairs {
        let moves =
            || pair.iter().flat_map(|(value, cargo)| cargo.iter().map(|bit| (*value, bit, bit.0 | bit.2 & span)));
        let bits = distinct(moves().map(|(value, bit, at)| (at, (value, bit.0))));
        let both = draft.gather(&Pattern { bits, zeros: 0, ones: 0 }).value().expect("it has bits");
        moves().for_each(|(_, &(_, number, to), at)| restate(&mut patterns[number], to, (both, at)));
    }
    true
}

fn cargoes(patterns: &[Pattern]) -> Vec<(Value, Cargo)> {
    let numbered = patterns.iter().enumerate();
    grouped(
        numbered.flat_map(|(number, each)| each.bits.iter().map(move |&(to, (value, at))| (value, (at, number, to)))),
    )
}

/// The side of `span` that all of a limb is bound for, if there is one.
fn side(cargo: &Cargo, span: usize) -> Option<usize> {
    Some(cargo[0].2 & span).filter(|&own| cargo.iter().all(|bit| bit.2 & span == own))
}

fn restate(pattern: &mut Pattern, to: usize, place: Place) {
    pattern.bits.iter_mut().filter(|bit| bit.0 == to).for_each(|bit| bit.1 = place);
}

/// Sort the bits by one bit of their destination at a time, where the move permutes the bits of their index.
///
/// Transposes are of this kind, and so are many ciphers' bit permutations.
pub fn swap_moves(draft: &mut Draft, patterns: &mut [Pattern]) {
    let mut limbs = cargoes(patterns);
    if limbs.iter().any(|(_, cargo)| (mask_of(cargo.iter().map(|bit| bit.0)).count_ones() as usize) < cargo.len()) {
        return;
    }
    let spans = (0..draft.bits.ilog2()).map(|i| 1 << i);
    for _ in spans.clone() {
        let misplaced = limbs.iter().flat_map(|limb| &limb.1).fold(0, |all, (at, _, to)| all | at ^ to);
        let unsorted: Vec<usize> = spans.clone().filter(|span| misplaced & span != 0).collect();
        let mut pairs = unsorted.iter().flat_map(|&span| unsorted.iter().map(move |&other| (span, other)));
        if !unsorted.iter().any(|&span| exchange_between(draft, &mut limbs, span, &unsorted))
            && !pairs.any(|(span, other)| span != other && exchange_within(draft, &mut limbs, span, other))
        {
            break;
        }
    }
    for (value, cargo) in limbs {
        for (at, number, to) in cargo {
            restate(&mut patterns[number], to, (value, at));
        }
    }
}

/// Where each limb is bound wholly for one side of `span`, pair the sides and trade halves.
fn exchange_between(draft: &mut Draft, limbs: &mut Vec<(Value, Cargo)>, span: usize, unsorted: &[usize]) -> bool {
    if limbs.iter().any(|limb| side(&limb.1, span).is_none()) {
        return false;
    }
    let likeness = |cargo: &Cargo| {
        let mut bound_for = distinct(cargo.iter().map(|bit| bit.1));
        bound_for.sort_unstable();
        (bound_for, unsorted.iter().filter(|&&s| s != span).map(|&s| side(cargo, s)).collect::<Vec<_>>())
    };
    let mut pairs = Vec::new();
    for (_, group) in grouped(limbs.iter().map(|limb| (likeness(&limb.1), limb))) {
        let (lower, upper): (Vec<_>, Vec<_>) = group.into_iter().partition(|limb| limb.1[0].2 & span == 0);
        if lower.len() != upper.len() {
            return false;
        }
        pairs.extend(lower.into_iter().zip(upper));
    }
    let (mask, mut traded) = (mask_of((0..draft.bits).filter(|at| at & span == 0)), Vec::new());
    for ((a, from_a), (b, from_b)) in pairs {
        let difference = difference(draft, *a, *b, span, mask);
        let new_b = draft.out.op(Kind::Xor, *b, Limb(difference));
        let raised = draft.bring(difference, span, mask << span, mask);
        for (new, half) in [(draft.out.op(Kind::Xor, *a, Limb(raised)), 0), (new_b, span)] {
            let mut cargo = Cargo::new();
            for (from, side) in [(from_a, 0), (from_b, span)] {
                cargo.extend(from.iter().filter(|b| b.0 & span == half).map(|&(at, n, to)| (at & !span | side, n, to)));
            }
            traded.extend((!cargo.is_empty()).then_some((new, cargo)));
        }
    }
    *limbs = traded;
    true
}

/// Where a position's bit `other` is its destination's bit `span`, trade those two bits of the position.
fn exchange_within(draft: &mut Draft, limbs: &mut [(Value, Cargo)], span: usize, other: usize) -> bool {
    if limbs.iter().flat_map(|limb| &limb.1).any(|(at, _, to)| (at & other == 0) != (to & span == 0)) {
        return false;
    }
    let (both, distance) = (span | other, span.abs_diff(other));
    let mask = mask_of((0..draft.bits).filter(|at| at & both == span.min(other)));
    for (value, cargo) in limbs {
        let difference = difference(draft, *value, *value, distance, mask);
        let half_done = draft.out.op(Kind::Xor, *value, Limb(difference));
        let raised = draft.bring(difference, distance, mask << distance, draft.ones & !(mask << distance));
        *value = draft.out.op(Kind::Xor, half_done, Limb(raised));
        cargo.iter_mut().filter(|bit| (bit.0 & both).count_ones() == 1).for_each(|bit| bit.0 ^= both);
    }
    true
}

fn difference(draft: &mut Draft, high: Value, low: Value, distance: usize, mask: u64) -> Value {
    let lowered = draft.bring(high, draft.bits - distance, mask, 0);
    let unmasked = draft.out.op(Kind::Xor, lowered, Limb(low));
    let difference = draft.out.op(Kind::And, unmasked, Imm(mask));
    draft.zeros.insert(difference, draft.ones & !mask);
    difference
}
