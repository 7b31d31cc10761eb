//! Planning the live ranges that are content anywhere, in the gaps that the bundles have left.
//!
//! One scan takes them in order of their starts, which on an empty machine never fails. Each goes into the tightest gap
//! that holds it. If none does, two units may exchange what the scan has lately put in them, to free the longer gap.
//! Failing that, the range takes the longest gap, and the rest of it waits its turn as if it were another.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::collections::{has, NEVER, NONE};
use super::live_ranges::LiveRanges;
use super::plan::Plan;

/// Afterwards the plan's bookings are sorted.
pub fn fill_gaps(plan: &mut Plan, live: &LiveRanges) {
    // Where there is room, a copy that was lent to a pinned operand is kept for the next such operand.
    let (pressures, machine) = (live.pressures(|_| !live.loans.is_empty()), &live.machine);
    for &(unit, first, last) in &live.loans {
        if pressures[first..last].iter().all(|held| held + machine.tuning.loan_spare_units <= machine.units.len()) {
            plan.bookings[unit].push((first, last));
        }
    }
    let mut scan = LinearScan::run(plan, live, true);
    if scan.has_heeded_likes && scan.moves > 0 {
        scan = std::cmp::min_by_key(scan, LinearScan::run(plan, live, false), |scan| scan.moves);
    }
    for lane in scan.lanes {
        for &Stay { first, last, range } in &lane.stays {
            if first == live[range].first {
                plan.units[range] = lane.unit;
            } else {
                plan.split.extend((!plan.later_units.contains_key(&range)).then_some(range));
                plan.later_units.entry(range).or_default().push((first, lane.unit));
            }
            plan.bookings[lane.unit].push((first, last));
            plan.take(lane.unit);
        }
        plan.bookings[lane.unit].sort_unstable();
    }
    plan.later_units.values_mut().for_each(|later| later.sort_unstable());
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stay {
    first: usize,
    last: usize,
    range: usize,
}

/// One unit, as the scan sees it.
#[derive(Default)]
struct Lane {
    unit: usize,
    /// Those still to come, the latest first.
    bookings: Vec<(usize, usize)>,
    stays: Vec<Stay>,
    /// The first position after all that is taken, and after the last booking.
    free_from: usize,
    gap_start: usize,
}

impl Lane {
    /// The first position of the next booking.
    fn gap_end(&self) -> usize {
        self.bookings.last().map_or(NEVER, |booking| booking.0)
    }

    fn advance(&mut self, position: usize) {
        while self.gap_end() <= position {
            self.gap_start = self.gap_start.max(self.bookings.pop().map_or(0, |booking| booking.1 + 1));
            self.free_from = self.free_from.max(self.gap_start);
        }
    }
}

struct LinearScan<'a> {
    live: &'a LiveRanges,
    /// A copy, for the units that it has chosen so far.
    plan: Plan,
    lanes: Vec<Lane>,
    /// The lanes that cost nothing more, and the others.
    open: Vec<usize>,
    closed: Vec<usize>,
    has_heeded_likes: bool,
    /// By weight.
    moves: i64,
}

impl<'a> LinearScan<'a> {
    fn run(plan: &Plan, live: &'a LiveRanges, heeds_likes: bool) -> Self {
        let lane = |&unit: &usize| Lane { unit, bookings: plan.bookings[unit].clone(), ..Lane::default() };
        let mut lanes: Vec<Lane> = live.machine.units.iter().map(lane).collect();
        lanes.iter_mut().for_each(|lane| lane.bookings.sort_unstable_by_key(|&booking| Reverse(booking)));
        let (open, closed) = (0..lanes.len()).partition(|&at| plan.prices[lanes[at].unit] == 0);
        let mut scan = Self { live, plan: plan.clone(), lanes, open, closed, has_heeded_likes: false, moves: 0 };
        let mut waiting: BinaryHeap<_> = (0..live.ranges.len())
            .filter(|&range| live[range].first != NONE && plan.units[range] == NONE)
            .map(|range| Reverse(Stay { first: live[range].first, last: live[range].last, range }))
            .collect();
        while let Some(Reverse(stay)) = waiting.pop() {
            waiting.extend(scan.place(stay, heeds_likes).map(Reverse));
        }
        scan
    }

    /// Returns what is left of the stay.
    fn place(&mut self, mut stay: Stay, heeds_likes: bool) -> Option<Stay> {
        self.open.iter().for_each(|&at| self.lanes[at].advance(stay.first));
        let free: Vec<usize> = self.open.iter().copied().filter(|&at| self.lanes[at].free_from <= stay.first).collect();
        let fitting = free.iter().copied().filter(|&at| self.lanes[at].gap_end() > stay.last);
        let mut best = fitting.clone().min_by_key(|&at| self.lanes[at].gap_end());
        if heeds_likes && self.live[stay.range].has_likes() && fitting.clone().count() > 1 {
            (best, self.has_heeded_likes) = (self.favourite(stay.range, fitting), true);
        }
        best = best.or_else(|| self.exchange(stay, &free)).or_else(|| self.open_another(stay, free.is_empty()));
        let mut rest = None;
        if best.is_none() {
            self.moves += self.live[stay.range].weight;
            best = free.into_iter().min_by_key(|&at| Reverse(self.lanes[at].gap_end()));
            let end = best.map_or(stay.first + 2, |at| self.lanes[at].gap_end());
            // The move comes before the operation that takes the unit.
            rest = Some(Stay { first: end & !1, ..stay })
                .filter(|rest| stay.first < rest.first && rest.first <= rest.last);
            stay.last = end - 1;
        }
        if let Some(lane) = best.map(|at| &mut self.lanes[at]) {
            lane.stays.push(stay);
            (lane.free_from, self.plan.units[stay.range]) = (stay.last + 1, lane.unit);
        }
        rest
    }

    fn favourite(&self, range: usize, lanes: impl Iterator<Item = usize>) -> Option<usize> {
        let likes = self.plan.likes(self.live, range);
        lanes.min_by_key(|&at| {
            let lane = &self.lanes[at];
            let missed: i64 = likes.iter().filter(|like| !has(like.0, lane.unit)).map(|like| like.1).sum();
            // The lowest unit leaves the most room for the rest of a list.
            (missed, if self.live[range].lists.is_empty() { lane.gap_end() } else { lane.unit })
        })
    }

    /// Free a lane whose gap is long enough, by trading its latest stays with those of a free lane.
    fn exchange(&mut self, stay: Stay, free: &[usize]) -> Option<usize> {
        let lanes = &self.lanes;
        let long = self.open.iter().filter(|&&at| lanes[at].gap_end() > stay.last && lanes[at].gap_start <= stay.first);
        let (long, short, (i, j)) = (long.flat_map(|&long| free.iter().map(move |&short| (long, short))))
            .find_map(|(long, short)| Some((long, short, self.crossing(&lanes[long], &lanes[short])?)))?;
        let (from_long, from_short) = (self.lanes[long].stays.split_off(i), self.lanes[short].stays.split_off(j));
        for (at, stays) in [(long, from_short), (short, from_long)] {
            let lane = &mut self.lanes[at];
            stays.iter().for_each(|moved| self.plan.units[moved.range] = lane.unit);
            lane.stays.extend(stays);
            lane.free_from = lane.gap_start.max(lane.stays.last().map_or(0, |stay| stay.last + 1));
        }
        Some(long)
    }

    /// Go back to the last moment at which both lanes were free, if the stays since then fit each other's gaps.
    fn crossing(&self, long: &Lane, short: &Lane) -> Option<(usize, usize)> {
        let (mut i, mut j) = (long.stays.len().checked_sub(1)?, short.stays.len());
        let mut since = long.stays[i].first;
        for _ in 0..self.live.machine.tuning.lane_exchange_depth {
            if j > 0 && short.stays[j - 1].last >= since {
                j -= 1;
                since = since.min(short.stays[j].first);
            } else if i > 0 && long.stays[i - 1].last >= since {
                i -= 1;
                since = since.min(long.stays[i].first);
            } else {
                let fits_short = short.gap_start <= long.stays[i].first && long.free_from <= short.gap_end();
                let fits_long = !short.stays.get(j).is_some_and(|stay| stay.first < long.gap_start);
                return (fits_short && fits_long).then_some((i, j));
            }
        }
        None
    }

    /// A unit that has a price, if the moves that it would save have come to as much.
    fn open_another(&mut self, stay: Stay, is_crowded: bool) -> Option<usize> {
        let saving = self.moves + self.live[stay.range].weight;
        let index = self.closed.iter().position(|&at| is_crowded || self.plan.prices[self.lanes[at].unit] <= saving)?;
        self.open.push(self.closed.remove(index));
        self.open.last().copied()
    }
}
