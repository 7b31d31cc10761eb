//! Bundles: live ranges that would share a register, so that the moves between them vanish.

use std::mem::take;

use super::collections::{distinct, Intervals, Map, Mask};
use super::live_ranges::{LiveRanges, RangeMove};

#[derive(Clone, Default)]
pub struct Bundle {
    pub ranges: Vec<usize>,
    pub lifetime: Intervals,
    /// The units in which its ranges arrive as arguments.
    arrival: Mask,
    pub classes: Vec<Mask>,
    /// Those that joined its ranges.
    pub moves: Vec<RangeMove>,
}

impl Bundle {
    /// The bundles that are left without its lightest moves.
    pub fn split(&self, live: &LiveRanges) -> Vec<Bundle> {
        let heavier = self.moves.iter().filter(|each| each.weight > self.lightest_move());
        merge_ranges(live, &self.ranges, heavier.copied().collect())
    }

    pub fn lightest_move(&self) -> i64 {
        self.moves.iter().map(|each| each.weight).min().unwrap_or(0)
    }

    /// An argument that cannot be used where it arrives may as well wait there, and be moved.
    fn must_move_for(&self, user: &Bundle) -> bool {
        self.arrival != 0 && user.classes.iter().any(|class| class & self.arrival == 0)
    }
}

/// The heaviest moves join their ends first, wherever those are never live together. Bundles come in order of `ranges`.
pub fn merge_ranges(live: &LiveRanges, ranges: &[usize], mut moves: Vec<RangeMove>) -> Vec<Bundle> {
    let alone = |&range: &usize| Bundle {
        ranges: vec![range],
        lifetime: Intervals(vec![live[range].interval()]),
        arrival: live[range].arrival,
        classes: live[range].wants.keys().collect(),
        moves: Vec::new(),
    };
    let mut bundles: Vec<Bundle> = ranges.iter().map(alone).collect();
    let mut bundle_of: Map<usize, usize> = ranges.iter().copied().zip(0..).collect();
    // A move within a block was put there as the best place for one, so of equals it is the last to be joined.
    moves.sort_by_key(|each| (-each.weight, !each.at_edge, !live[each.source].is_idle));
    for each in moves {
        let (to, from) = (bundle_of[&each.source], bundle_of[&each.target]);
        if to != from {
            let (a, b) = (&bundles[to], &bundles[from]);
            if a.lifetime.overlaps(&b.lifetime) || a.must_move_for(b) || b.must_move_for(a) {
                continue;
            }
            let (added, kept) = (take(&mut bundles[from]), &mut bundles[to]);
            bundle_of.extend(added.ranges.iter().map(|&range| (range, to)));
            kept.ranges.extend(added.ranges);
            kept.lifetime.add_all(&added.lifetime);
            kept.arrival |= added.arrival;
            kept.classes = distinct(kept.classes.iter().copied().chain(added.classes));
            kept.moves.extend(added.moves);
        }
        bundles[to].moves.push(each);
    }
    distinct(ranges.iter().map(|range| bundle_of[range])).into_iter().map(|at| take(&mut bundles[at])).collect()
}
