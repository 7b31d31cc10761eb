//! Choosing which bundles should be the two halves of an aligned pair.
//!
//! Wide registers must be. Beyond those, on a machine that copies a pair in one move, any two copies can become one if
//! their sources are a pair and their targets are a pair in the same order, whatever the values mean. Two nearby
//! copies, the later one's source being ready in time, vote for the two pairs that they need. Then they are fused in
//! order of those votes, as long as they agree with the pairs chosen so far. The later copy's target is held from the
//! earlier copy on, so that `parallel_moves::fuse_pairs` can hoist it there.
//!
//! Which half is the even one is left open for as long as possible, in a union-find with parities.

use super::bundles::Bundle;
use super::collections::{Map, NONE};
use super::live_ranges::{LiveRanges, RangeMove};

/// The member of the union-find that is known to be even.
const EVEN: usize = NONE;
/// More than all other votes together.
const CHOSEN: f64 = (1 << 30) as f64;

/// Of bundles: each one's parent, and whether their units differ in the low bit.
#[derive(Clone, Default)]
pub struct Parities(Map<usize, (usize, usize)>);

impl Parities {
    /// The low bit of the unit that the bundle should have, once that is settled.
    pub fn of(&mut self, bundle: usize) -> Option<usize> {
        let (root, parity) = self.root(bundle);
        (root == EVEN).then_some(parity)
    }

    pub fn settle(&mut self, bundle: usize, unit: usize) {
        self.relate(bundle, EVEN, unit & 1);
    }

    fn root(&mut self, bundle: usize) -> (usize, usize) {
        let (mut root, mut parity) = (bundle, 0);
        while let Some(&(parent, step)) = self.0.get(&root) {
            (root, parity) = (parent, parity ^ step);
        }
        self.0.entry(bundle).and_modify(|parent| *parent = (root, parity));
        (root, parity)
    }

    fn relate(&mut self, a: usize, b: usize, difference: usize) {
        let ((a, a_parity), (b, b_parity)) = (self.root(a), self.root(b));
        let (child, parent) = if a == EVEN { (b, a) } else { (a, b) };
        self.0.extend((a != b).then_some((child, (parent, a_parity ^ b_parity ^ difference))));
    }
}

#[derive(Default)]
pub struct Pairs {
    /// By range: the other half, and the weight of being beside it.
    pub mates: Map<usize, (usize, i64)>,
    /// The weight of each move that is saved if two pairs of ranges are aligned, and alike in their order.
    pub savings: Vec<(i64, [usize; 2], [usize; 2])>,
    pub parities: Parities,
    /// By bundle.
    partners: Map<usize, usize>,
}

/// Lengthens the ranges and the bundles that hoisted copies write.
pub fn choose_pairs(live: &mut LiveRanges, bundles: &mut [Bundle], bundle_of: &[usize]) -> Pairs {
    let mut pairs = Pairs::default();
    let mut wide = live.wide.clone();
    wide.sort_by_key(|pair| -live.wide_weights[pair]);
    for (low, high) in wide {
        let (a, b, weight) = (bundle_of[low], bundle_of[high], live.wide_weights[&(low, high)]);
        if pairs.can_join([a, b]) && pairs.parities.of(a) != Some(1) && pairs.parities.of(b) != Some(0) {
            pairs.join([low, high], weight, bundle_of);
            pairs.parities.settle(a, 0);
            pairs.savings.push((weight, [low, high], [low, high]));
        }
    }
    if live.machine.copies_pairs {
        pairs.pair_copies(live, bundles, bundle_of);
    }
    pairs
}

/// The copies, and the moves that bundles have not removed.
pub fn unavoidable_moves(live: &LiveRanges, bundle_of: &[usize]) -> Vec<RangeMove> {
    let apart = live.moves.iter().filter(|each| bundle_of[each.source] != bundle_of[each.target]);
    live.copies.iter().chain(apart).copied().collect()
}

impl Pairs {
    fn pair_copies(&mut self, live: &mut LiveRanges, bundles: &mut [Bundle], bundle_of: &[usize]) {
        let mut copies = unavoidable_moves(live, bundle_of);
        copies.sort_by_key(|copy| (-copy.weight, copy.position));
        let mut pressures = live.pressures(|_| true);
        let is_worthwhile =
            copies.iter().map(|copy| copy.weight).sum::<i64>() >= live.machine.tuning.pair_hoisting_weight;
        let limit = if is_worthwhile { live.machine.units.len() } else { *pressures.iter().max().unwrap_or(&0) };
        let mut taken = vec![false; copies.len()];
        for (first, second) in self.ranked_candidates(&copies, live, bundle_of) {
            let (copy, later) = (copies[first], copies[second]);
            let ends = [[copy.source, later.source], [copy.target, later.target]];
            let [sources, targets] = ends.map(|pair| pair.map(|range| bundle_of[range]));
            if taken[first] || taken[second] || !self.can_fuse(sources, targets) {
                continue;
            }
            if later.position > copy.position {
                let between = (copy.position + 1, later.position);
                let (pressures, lifetime) = (&mut pressures[between.0..=between.1], &mut bundles[targets[1]].lifetime);
                if lifetime.meets(between) || pressures.iter().any(|&pressure| pressure >= limit) {
                    continue;
                }
                lifetime.add(between);
                live.ranges[later.target].first = between.0;
                pressures.iter_mut().for_each(|pressure| *pressure += 1);
            }
            (taken[first], taken[second]) = (true, true);
            self.savings.push((copy.weight, ends[0], ends[1]));
            ends.into_iter().for_each(|pair| self.join(pair, copy.weight, bundle_of));
            self.parities.relate(sources[0], targets[0], 0);
        }
    }

    fn ranked_candidates(&self, copies: &[RangeMove], live: &LiveRanges, bundle_of: &[usize]) -> Vec<(usize, usize)> {
        let (tuning, unordered) = (&live.machine.tuning, |a: usize, b: usize| (a.min(b), a.max(b)));
        let mut votes: Map<_, f64> = self.partners.iter().map(|(&a, &b)| (unordered(a, b), CHOSEN)).collect();
        let mut candidates = Vec::new();
        for (index, copy) in copies.iter().enumerate() {
            for (rank, later) in (1..).zip(copies[index + 1..].iter().take(tuning.pair_candidates)) {
                let Some(distance) = later.position.checked_sub(copy.position) else { continue };
                if distance <= tuning.pair_reach && later.ready <= copy.position {
                    let ends = [(copy.source, later.source), (copy.target, later.target)];
                    let ends = ends.map(|(a, b)| unordered(bundle_of[a], bundle_of[b]));
                    let weight = copy.weight * (1 + i64::from(copy.purpose == later.purpose));
                    let vote = weight as f64 / rank as f64 / distance.max(4) as f64;
                    ends.iter().for_each(|&pair| *votes.entry(pair).or_default() += vote);
                    candidates.push((index, index + rank, ends));
                }
            }
        }
        // Positive numbers are in the order of their bits.
        let support = |[a, b]: [(usize, usize); 2]| (votes[&a] + votes[&b]).to_bits();
        candidates.sort_by_cached_key(|&(index, _, ends)| std::cmp::Reverse((copies[index].weight, support(ends))));
        candidates.into_iter().map(|(first, second, _)| (first, second)).collect()
    }

    fn can_join(&self, [a, b]: [usize; 2]) -> bool {
        self.partners.get(&a).map_or(a != b && !self.partners.contains_key(&b), |&partner| partner == b)
    }

    fn can_fuse(&mut self, sources: [usize; 2], targets: [usize; 2]) -> bool {
        if !self.can_join(sources) || !self.can_join(targets) || sources[0] == targets[1] || targets[0] == sources[1] {
            return false;
        }
        let (source, target) = (self.parities.root(sources[0]), self.parities.root(targets[0]));
        source.0 != target.0 || source.1 == target.1
    }

    fn join(&mut self, [a, b]: [usize; 2], weight: i64, bundle_of: &[usize]) {
        self.parities.relate(bundle_of[a], bundle_of[b], 1);
        for (range, mate) in [(a, b), (b, a)] {
            self.partners.insert(bundle_of[range], bundle_of[mate]);
            self.mates.entry(range).or_insert((mate, 0)).1 += weight;
        }
    }
}
