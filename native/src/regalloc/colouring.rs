//! Planning the live ranges that care where they are: those with a class, a mate, or an end at the edge of a region.
//!
//! Bundles go in order of urgency: the hottest first, and among those the ones with the fewest places to go. Each takes
//! the cheapest unit that fits, and of equals the one that others are least likely to need. A bundle that fits nowhere,
//! or only at a price above that of a move, is split at its lightest moves, and its parts wait their turn.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::bundles::{merge_ranges, Bundle};
use super::collections::{distinct, has, mask_of, Intervals, ListMap, Map, Mask, Set, NONE};
use super::pairing::Parities;
use super::plan::Plan;
use super::preferences::{Preferences, Request, Urgency};

/// Masks, and what it costs to be outside each.
type Prices = Vec<(Mask, f64)>;

fn cost(prices: &Prices, unit: usize) -> f64 {
    prices.iter().filter(|price| !has(price.0, unit)).map(|price| price.1).sum()
}

/// The ranges of `losers` go first, by their `losses`, and are planned here even if they would be content anywhere.
pub fn colour_bundles(plan: &mut Plan, all: &Preferences, losers: &[usize], losses: &Map<usize, usize>) {
    let (requests, bundle_of, parities) = (all.requests.clone(), all.bundle_of.clone(), all.pairs.parities.clone());
    let mut booked = vec![Intervals::default(); plan.bookings.len()];
    for (intervals, bookings) in booked.iter_mut().zip(&plan.bookings) {
        bookings.iter().for_each(|&booking| intervals.add(booking));
    }
    let (guests, queue, finished) = Default::default();
    let mut colourer =
        Colourer { plan, all, losses, requests, bundle_of, parities, booked, guests, queue, finished, enqueued: 0 };
    let unbundled: Vec<usize> = losers.iter().copied().filter(|&range| all.bundle_of[range] == NONE).collect();
    merge_ranges(&all.live, &unbundled, Vec::new()).into_iter().for_each(|bundle| _ = colourer.add(bundle));
    let order = distinct(losers.iter().chain(&all.bundled).map(|&range| colourer.bundle_of[range]));
    order.into_iter().for_each(|bundle| colourer.enqueue(bundle));
    while let Some(Reverse((.., bundle))) = colourer.queue.pop() {
        colourer.colour(bundle);
    }
}

type Turn = (Reverse<usize>, Urgency, usize, usize);

/// A bundle is named by the index of its request.
struct Colourer<'a> {
    plan: &'a mut Plan,
    all: &'a Preferences,
    losses: &'a Map<usize, usize>,
    requests: Vec<Arc<Request>>,
    bundle_of: Vec<usize>,
    parities: Parities,
    /// By unit.
    booked: Vec<Intervals>,
    /// By class, the bundles that are in it for no need.
    guests: Map<Mask, Vec<usize>>,
    queue: BinaryHeap<Reverse<Turn>>,
    finished: Set<usize>,
    enqueued: usize,
}

impl Colourer<'_> {
    fn add(&mut self, bundle: Bundle) -> usize {
        bundle.ranges.iter().for_each(|&range| self.bundle_of[range] = self.requests.len());
        self.requests.push(self.all.request(bundle));
        self.requests.len() - 1
    }

    fn enqueue(&mut self, bundle: usize) {
        let request = &self.requests[bundle];
        let losses = *request.bundle.ranges.iter().filter_map(|range| self.losses.get(range)).max().unwrap_or(&0);
        if losses > 0 || request.is_particular {
            self.enqueued += 1;
            self.queue.push(Reverse((Reverse(losses), request.urgency, self.enqueued, bundle)));
        }
    }

    fn colour(&mut self, bundle: usize) {
        if self.finished.contains(&bundle) {
            return;
        }
        let (request, machine) = (self.requests[bundle].clone(), &self.all.live.machine);
        let (mut prices, mate) = (self.prices(&request), self.mate(bundle));
        if mate.is_some_and(|(mate, bond)| !self.finished.contains(&mate) && self.colour_pair([bundle, mate], bond)) {
            return;
        }
        let beside = mate.map(|(mate, bond)| (self.plan.units[self.requests[mate].bundle.ranges[0]], bond));
        if let Some((unit, bond)) = beside.filter(|beside| beside.0 != NONE) {
            prices.push((1 << (unit ^ 1), bond));
        } else if (mate.is_some() || !request.bundle.moves.is_empty()) && !self.all.pairs.savings.is_empty() {
            let is_taken =
                |unit| !has(machine.everything, unit) || self.booked[unit].overlaps(&request.bundle.lifetime);
            let widowed = mask_of(machine.units.iter().copied().filter(|unit| is_taken(unit ^ 1)));
            prices.push((widowed, machine.tuning.broken_pair_price));
        }
        let (_, unit) = self.cheapest(&request, |unit| cost(&prices, unit), |_| true);
        self.finished.insert(bundle);
        if self.is_better_split(&request, unit) {
            self.split(bundle);
        } else if unit != NONE {
            self.book(bundle, unit);
        }
    }

    /// Place or split both bundles, unless they do better apart.
    fn colour_pair(&mut self, bundles: [usize; 2], bond: f64) -> bool {
        let ([first, second], machine) = (bundles.map(|bundle| self.requests[bundle].clone()), &self.all.live.machine);
        let (prices, other_prices) = (self.prices(&first), self.prices(&second));
        let family = self.all.bundle_of[first.paired[0]];
        let parity = self.parities.of(family);
        let (price, unit) = self.cheapest(
            &first,
            |unit| cost(&prices, unit) + cost(&other_prices, unit ^ 1),
            |unit| has(machine.everything, unit ^ 1) && parity != Some(!unit & 1) && self.fits(&second, unit ^ 1),
        );
        let (mut units, mut together) = ([unit, unit ^ 1], unit != NONE);
        if price > bond {
            let alone = self.cheapest(&first, |unit| cost(&prices, unit), |_| true);
            let other = self.cheapest(&second, |unit| cost(&other_prices, unit), |_| true);
            // Where there are many copies, others will share the price of a new pair.
            let is_shared = together && self.all.pairs.savings.len() >= machine.tuning.many_paired_copies;
            let shared = if is_shared { self.plan.prices[unit] + self.plan.prices[unit ^ 1] } else { 0 };
            if !together || alone.0 + other.0 + bond + (shared as f64) < price {
                (units, together) = ([alone.1, other.1], false);
            }
        }
        let splits = [self.is_better_split(&first, units[0]), self.is_better_split(&second, units[1])];
        if splits == [true; 2] || (together && splits.contains(&true)) {
            bundles.into_iter().for_each(|bundle| self.split(bundle));
            if !self.finished.contains(&bundles[0]) {
                self.enqueue(bundles[0]);
            }
            return true;
        }
        if together {
            self.parities.settle(family, unit);
            bundles.into_iter().zip(units).for_each(|(bundle, unit)| self.book(bundle, unit));
        }
        together
    }

    /// The bundle that this one most wants to be beside, and how much.
    fn mate(&self, bundle: usize) -> Option<(usize, f64)> {
        let mut bonds = ListMap::<usize, i64>::default();
        for (other, weight) in self.requests[bundle].paired.iter().map(|range| self.all.pairs.mates[range]) {
            *bonds.at(self.bundle_of[other]) += weight;
        }
        bonds.remove(bundle);
        bonds.pairs().min_by_key(|bond| -bond.1).map(|(mate, bond)| (mate, bond as f64))
    }

    fn wants(&self, request: &Request) -> Prices {
        let wants = request.bundle.ranges.iter().flat_map(|&range| self.all.live[range].wants.pairs());
        wants.map(|(class, price)| (class, price as f64)).collect()
    }

    /// The bundle's own, and those that depend on where others have gone.
    fn prices(&self, request: &Request) -> Prices {
        let (live, plan, mut prices) = (&self.all.live, &*self.plan, self.wants(request));
        let tolls = live.machine.units.iter().filter(|&&unit| plan.prices[unit] != 0);
        prices.extend(tolls.map(|&unit| (!(1 << unit), plan.prices[unit] as f64)));
        let planned = |&(range, weight): &(usize, i64)| {
            (plan.units[range] != NONE).then(|| ((1 as Mask) << plan.units[range], weight as f64))
        };
        prices.extend(request.neighbours.iter().filter_map(planned));
        prices.extend(request.rivals.iter().filter_map(planned).map(|(unit, weight)| (!unit, weight / 2.0)));
        let hottest = &live[request.hottest];
        for &(class, spare) in &request.spare {
            let guests = self.guests.get(&class).into_iter().flatten();
            if guests.filter(|&&guest| self.requests[guest].bundle.lifetime.meets(hottest.interval())).count() >= spare
            {
                prices.push((!class, hottest.weight as f64 / 2.0));
            }
        }
        if request.bundle.ranges.iter().any(|&range| live[range].has_likes()) {
            let likes = request.bundle.ranges.iter().flat_map(|&range| plan.likes(live, range));
            prices.extend(likes.map(|(mask, count)| (mask, count as f64 * live.machine.tuning.long_encoding_price)));
        }
        prices
    }

    fn cheapest(&self, request: &Request, cost: impl Fn(usize) -> f64, suits: impl Fn(usize) -> bool) -> (f64, usize) {
        request.units.iter().fold((f64::INFINITY, NONE), |best, &unit| {
            // No price is negative, so nothing beats a unit that is free of charge.
            let price = if best.0 > 0.0 { cost(unit) } else { f64::INFINITY };
            if price < best.0 && self.fits(request, unit) && suits(unit) {
                (price, unit)
            } else {
                best
            }
        })
    }

    /// Whether the unit is free, apart from where it is reserved for the bundle itself.
    fn fits(&self, request: &Request, unit: usize) -> bool {
        let Bundle { ranges, lifetime, .. } = &request.bundle;
        let is_own = |position| ranges.iter().any(|&range| self.all.live[range].pins.contains(&(unit, position)));
        lifetime.0.iter().all(|&(first, last)| {
            self.booked[unit].during((first, last)).all(|taken| (taken.0.max(first)..=taken.1.min(last)).all(is_own))
        })
    }

    /// Whether a bundle loses more in this unit, against the one that would suit it best, than a move costs.
    fn is_better_split(&self, request: &Request, unit: usize) -> bool {
        let is_dear = || {
            let wants = self.wants(request);
            let least = request.units.iter().map(|&unit| cost(&wants, unit)).fold(f64::INFINITY, f64::min);
            cost(&wants, unit) - least > request.bundle.lightest_move() as f64
        };
        !request.bundle.moves.is_empty() && (unit == NONE || is_dear())
    }

    /// A bundle of one range stays as it is.
    fn split(&mut self, bundle: usize) {
        if !self.requests[bundle].bundle.moves.is_empty() {
            self.finished.insert(bundle);
            for part in self.requests[bundle].bundle.split(&self.all.live) {
                let part = self.add(part);
                self.enqueue(part);
            }
        }
    }

    fn book(&mut self, bundle: usize, unit: usize) {
        let request = &self.requests[bundle];
        self.finished.insert(bundle);
        self.booked[unit].add_all(&request.bundle.lifetime);
        self.plan.take(unit);
        for &(class, _) in request.spare.iter().filter(|spare| has(spare.0, unit)) {
            self.guests.entry(class).or_default().push(bundle);
        }
        for &range in &request.bundle.ranges {
            self.plan.units[range] = unit;
            self.plan.bookings[unit].push(self.all.live[range].interval());
        }
    }
}
