//! Making a plan, and making it again while it is clearly short of what might be had.
//!
//! Each new attempt serves first the live ranges that did worst in those before, which is the squeaky-wheel method.

use super::collections::{distinct, has, pin, present, Map, NONE};
use super::colouring::colour_bundles;
use super::linear_scan::fill_gaps;
use super::live_ranges::LiveRanges;
use super::pairing::unavoidable_moves;
use super::plan::Plan;
use super::preferences::Preferences;

/// Holds the best plan so far.
#[derive(Default)]
pub struct Planner {
    pub all: Preferences,
    pub plan: Plan,
    /// The cycles of moves and saved registers that no plan avoids, and those that another plan might.
    pub least_cost: i64,
    pub regret: f64,
    empty: Plan,
    /// The ranges that have done badly, and in how many attempts each has.
    losers: Vec<usize>,
    losses: Map<usize, usize>,
    failures: usize,
}

impl Planner {
    pub fn new(live: LiveRanges) -> Self {
        let all = Preferences::gather(live);
        let empty = Plan::new(&all.live);
        let moves: i64 = unavoidable_moves(&all.live, &all.bundle_of).iter().map(|each| each.weight).sum();
        let saved: i64 = all.pairs.savings.iter().filter(|saving| saving.1 != saving.2).map(|saving| saving.0).sum();
        let least_cost = moves - saved + empty.total_price();
        let mut planner = Self { all, empty, least_cost, regret: f64::INFINITY, ..Self::default() };
        planner.improve();
        planner
    }

    pub fn is_done(&self) -> bool {
        let (live, tuning) = (&self.all.live, &self.all.live.machine.tuning);
        self.regret <= (live.operations as f64 * tuning.plan_tolerance).max(1.0)
            || self.failures >= tuning.plan_patience
    }

    pub fn improve(&mut self) {
        let mut plan = self.empty.clone();
        colour_bundles(&mut plan, &self.all, &self.losers, &self.losses);
        fill_gaps(&mut plan, &self.all.live);
        let blame = self.blame(&plan);
        let (regret, worst) = blame.iter().fold((0.0, 0.0), |(sum, worst), each| (sum + each.1, each.1.max(worst)));
        let losers = scattered(distinct(blame.iter().filter(|each| 4.0 * each.1 >= worst).map(|each| each.0)));
        for range in present(losers) {
            self.losers.extend((!self.losses.contains_key(&range)).then_some(range));
            *self.losses.entry(range).or_default() += 1;
        }
        self.failures += 1;
        if regret < self.regret {
            (self.plan, self.regret, self.failures) = (plan, regret, 0);
        }
    }

    /// Ranges, and the moves that the plan costs them but a better one might not.
    fn blame(&self, plan: &Plan) -> Vec<(usize, f64)> {
        let (Preferences { live, bundled, bundle_of, pairs, .. }, units) = (&self.all, &plan.units);
        let mut blame = Vec::new();
        let mut share = |weight: i64, ranges: &[usize], among: usize| {
            blame.extend(ranges.iter().map(|&range| (range, weight as f64 / among as f64)));
        };
        for &range in &live.constrained {
            for (class, weight) in live[range].wants.pairs() {
                if !has(class, units[range]) && !pin(class).is_some_and(|unit| live.is_barred(range, unit)) {
                    share(weight, &[range], if pairs.mates.contains_key(&range) { 2 } else { 1 });
                }
            }
        }
        for each in &live.moves {
            if units[each.source] != units[each.target] && bundle_of[each.source] == bundle_of[each.target] {
                share(each.weight, &[each.source, each.target], 2);
            }
        }
        for &(weight, [a, b], [c, d]) in &pairs.savings {
            if units[a] ^ units[b] != 1 || units[c] ^ units[d] != 1 || (units[a] ^ units[c]) & 1 != 0 {
                share(weight, &[a, b, c, d], 4);
            }
        }
        for range in &plan.split {
            share(plan.later_units[range].len() as i64 * live[*range].weight, &[*range], 1);
        }
        let excess = plan.total_price() - self.empty.total_price();
        if excess > 0 {
            let extra: Vec<_> =
                bundled.iter().copied().filter(|&range| plan.unforeseen.contains(&units[range])).collect();
            share(excess, if extra.is_empty() { &[NONE] } else { &extra }, extra.len().max(1));
        }
        blame
    }
}

/// The ranges in the order of an open-addressed hash table, the one that CPython's sets have. This order only breaks
/// ties between losers: any would do, but the recorded ceilings were reached with this one.
fn scattered(ranges: Vec<usize>) -> Vec<usize> {
    fn insert(table: &mut [Option<usize>], range: usize) {
        let mut perturbation = if range == NONE { NONE - 1 } else { range };
        let mut at = perturbation % table.len();
        loop {
            let probes = if at + 9 < table.len() { 9 } else { 0 };
            if let Some(place) = table[at..=at + probes].iter_mut().find(|place| place.is_none()) {
                return *place = Some(range);
            }
            perturbation >>= 5;
            at = (5 * at + 1 + perturbation) % table.len();
        }
    }
    let mut table = vec![None; 8];
    for (count, range) in (1usize..).zip(ranges) {
        insert(&mut table, range);
        if 5 * count >= 3 * (table.len() - 1) {
            let old = std::mem::replace(&mut table, vec![None; (4 * count + 1).next_power_of_two()]);
            old.into_iter().flatten().for_each(|range| insert(&mut table, range));
        }
    }
    table.into_iter().flatten().collect()
}
