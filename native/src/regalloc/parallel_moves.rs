//! Putting simultaneous moves in order, and fusing moves of the two halves of a pair.

use super::collections::ListMap;
use super::placed::{units_at, Move, Step};

pub enum SerialMove {
    /// To, from.
    Move(usize, usize),
    Swap(usize, usize),
}

/// Moves that give each key its source's content. Cycles go through a spare place, which is no key, or by swaps.
/// With `pairs`, moves of the two halves of an aligned pair are kept together where they can be.
pub fn sequentialise(mut pending: ListMap, spare: &[usize], pairs: bool) -> Vec<SerialMove> {
    let is_read = |pending: &ListMap, place| pending.pairs().any(|(_, from)| from == place);
    let redirect = |pending: &mut ListMap, place, refuge| {
        pending.0.iter_mut().filter(|each| each.1 == place).for_each(|each| each.1 = refuge);
    };
    let has_mate = |pending: &ListMap, to: usize| {
        pairs && pending.get(to).is_some_and(|from| pending.get(to ^ 1) == Some(from ^ 1) && (to ^ from) & 1 == 0)
    };
    pending.0.retain(|(to, from)| to != from);
    let mut ready: Vec<usize> = pending.keys().rev().filter(|&to| !is_read(&pending, to)).collect();
    let mut steps = Vec::new();
    while let Some(&first) = pending.0.first() {
        if let Some(&latest) = ready.last() {
            let to =
                *ready.iter().rfind(|&&to| !has_mate(&pending, to) || ready.contains(&(to ^ 1))).unwrap_or(&latest);
            let count = if has_mate(&pending, to) && ready.contains(&(to ^ 1)) { 2 } else { 1 };
            for half in [to, to ^ 1].into_iter().take(count) {
                ready.retain(|&other| other != half);
                let from = pending.remove(half).expect("what is ready is pending");
                steps.push(SerialMove::Move(half, from));
                ready.extend((!is_read(&pending, from) && pending.has(from)).then_some(from));
            }
            continue;
        }
        let (to, place) =
            pending.pairs().find(|&(to, from)| has_mate(&pending, to) && pending.has(from ^ 1)).unwrap_or(first);
        let pair = spare.iter().find(|&unit| spare.contains(&(unit ^ 1)) && (unit ^ place) & 1 == 0);
        let rescues = match (pair.filter(|_| has_mate(&pending, to)), spare.first()) {
            (Some(&pair), _) => vec![(place, pair), (place ^ 1, pair ^ 1)],
            (None, Some(&refuge)) => vec![(place, refuge)],
            (None, None) => {
                steps.push(SerialMove::Swap(to, place));
                pending.remove(to);
                redirect(&mut pending, to, place);
                pending.0.retain(|(to, from)| to != from);
                continue;
            }
        };
        for (place, refuge) in rescues {
            steps.push(SerialMove::Move(refuge, place));
            redirect(&mut pending, place, refuge);
            ready.push(place);
        }
    }
    steps
}

/// Where two moves copy an aligned pair and one can travel to the other, within `reach` steps, make them one.
pub fn fuse_pairs(steps: Vec<Step>, reach: usize) -> Vec<Step> {
    let half = |step: &Step| match *step {
        Step::Move(each) if each.width == 1 && each.to.min(each.from) >= 0 && (each.to ^ each.from) & 1 == 0 => {
            Some(each)
        }
        _ => None,
    };
    let halves: Vec<Option<Move>> = steps.iter().map(half).collect();
    let mut fused: Vec<Option<Step>> = steps.into_iter().map(Some).collect();
    for index in 0..fused.len() {
        let Some(early) = fused[index].as_ref().and_then(half) else { continue };
        let is_mate =
            |&at: &usize| halves[at].is_some_and(|late| (late.to ^ 1, late.from ^ 1) == (early.to, early.from));
        let Some(at) = (index + 1..fused.len()).take(reach).find(is_mate) else { continue };
        let Some(late) = fused[at].as_ref().and_then(half) else { continue };
        let between = fused[index + 1..at].iter().flatten().map(Step::touched);
        let (written, read) = between.fold((0, 0), |all, each| (all.0 | each.0, all.1 | each.1));
        let can_cross =
            |each: Move| units_at(each.to, 1) & (written | read) == 0 && units_at(each.from, 1) & written == 0;
        let whole = |each: Move| Some(Step::Move(Move { to: each.to & !1, from: each.from & !1, width: 2, ..each }));
        if can_cross(late) {
            (fused[index], fused[at]) = (whole(early), None);
        } else if can_cross(early) {
            (fused[index], fused[at]) = (None, whole(late));
        }
    }
    fused.into_iter().flatten().collect()
}
