//! The plan: a register for each live range. It is only advice, since `assignment` mends whatever does not work out.

use std::sync::Arc;

use super::collections::{Map, Mask, NEVER, NONE};
use super::input::Machine;
use super::live_ranges::LiveRanges;

#[derive(Clone, Default)]
pub struct Plan {
    machine: Arc<Machine>,
    pub units: Vec<usize>,
    /// The ranges that must move, and for each of those (from when, unit).
    pub split: Vec<usize>,
    pub later_units: Map<usize, Vec<(usize, usize)>>,
    /// By unit, the (first, last) positions of what is planned there.
    pub bookings: Vec<Vec<(usize, usize)>>,
    /// By unit, what it would still cost to use it.
    pub prices: Vec<i64>,
    /// Units whose prices were waived, and that are not used yet.
    promised: Vec<usize>,
    /// Units that were used in spite of their prices.
    pub unforeseen: Vec<usize>,
}

impl Plan {
    /// Nothing is planned yet.
    pub fn new(live: &LiveRanges) -> Self {
        let (machine, reserved) = (live.machine.clone(), &live.reserved);
        let bookings = reserved.iter().map(|positions| positions.iter().map(|&at| (at, at)).collect()).collect();
        let mut prices: Vec<i64> = (machine.prices.iter().zip(reserved))
            .map(|(&price, positions)| if positions.is_empty() { price } else { 0 })
            .collect();
        // The function will use as many units as its peak pressure whatever happens, so the cheapest cost nothing more.
        let mut promised = machine.units.clone();
        promised.sort_by_key(|&unit| prices[unit]);
        promised.truncate(live.pressures(|_| true).into_iter().max().unwrap_or(0));
        promised.retain(|&unit| std::mem::take(&mut prices[unit]) != 0);
        Self { machine, units: vec![NONE; live.ranges.len()], bookings, prices, promised, ..Self::default() }
    }

    /// The prices of the units that are used or promised.
    pub fn total_price(&self) -> i64 {
        self.machine.units.iter().map(|&unit| self.machine.prices[unit] - self.prices[unit]).sum()
    }

    pub fn take(&mut self, unit: usize) {
        if std::mem::take(&mut self.prices[unit]) != 0 {
            self.unforeseen.push(unit);
            self.promised.pop().into_iter().for_each(|spared| self.prices[spared] = self.machine.prices[spared]);
        }
        self.promised.retain(|&promised| promised != unit);
    }

    pub fn unit_at(&self, range: usize, position: usize) -> usize {
        let begun = self.later_units.get(&range).and_then(|later| later.iter().rfind(|stay| stay.0 <= position));
        begun.map_or(self.units[range], |stay| stay.1)
    }

    /// When something planned next begins in the unit. Needs the bookings sorted.
    pub fn next_booking(&self, unit: usize, position: usize) -> usize {
        let bookings = &self.bookings[unit];
        bookings.get(bookings.partition_point(|booking| booking.0 < position)).map_or(NEVER, |booking| booking.0)
    }

    /// For each of some masks, how many instructions stay long if the range is outside it.
    pub fn likes(&self, live: &LiveRanges, range: usize) -> Vec<(Mask, i64)> {
        let mut likes = live[range].likes.0.clone();
        let hinted = live[range].hints.iter().map(|&other| self.units[other]).filter(|&unit| unit != NONE);
        likes.extend(hinted.map(|unit| (1 << unit, 1)));
        for (list, place) in &live[range].lists {
            let planned = || list.iter().map(|&other| self.units[other]).enumerate().filter(|each| each.1 != NONE);
            let lowest =
                planned().filter(|each| each.0 < *place).map(|(at, unit)| unit + place - at).fold(*place, usize::max);
            let above = planned().filter(|each| each.0 > *place).map(|(at, unit)| (unit + place).checked_sub(at)).min();
            let highest = above.unwrap_or(Some(self.machine.everything.ilog2() as usize + 1));
            let weight = self.machine.tuning.ascending_list_weight * live[range].weight;
            likes.extend(
                highest.filter(|&highest| lowest <= highest).map(|highest| ((2 << highest) - (1 << lowest), weight)),
            );
        }
        likes
    }
}
