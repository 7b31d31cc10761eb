//! Finding what repeats in straight code.
//!
//! The spec's loops are gone by now, and would be poor guides: a last round differs, an index runs modulo 3, a layout
//! drifts for two rounds. So steps are compared by signature, in which each operand is its distance to the value's
//! previous mention and each address its distance to the previous access. Constants count as alike. The distances
//! between equal stretches of signatures suggest periods; the longest run at each is then checked operand by operand.
//!
//! For small code there are also loops over lanes: the same steps on each of several limbs that were computed before.
//! Those limbs queue up, and the results take their places at the back.

use super::collections::{distinct, numbered, Map};
use super::repeats::stretches;
use super::step::{links, Kind, Limb, Operand, Step, Uses};
use super::Tuning;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A constant, or the same value in every trip.
    Fixed,
    /// Another lane in each trip.
    Queued,
    /// So many steps back, and as which result.
    Computed(i64, i64),
}

/// `Repetition` of `compiler/limbs/periods.py`.
pub struct Repetition {
    pub start: usize,
    pub period: usize,
    pub trips: usize,
    /// By position in the period, and argument.
    pub sources: Vec<Vec<Source>>,
    /// By cursor, in order of use.
    pub strides: Vec<(usize, i64)>,
    pub before: usize,
    pub after: usize,
}

impl Repetition {
    fn end(&self) -> usize {
        self.start + self.period * self.trips
    }

    /// Each with its position and its number there.
    pub fn arguments(&self) -> impl Iterator<Item = (usize, usize, Source)> + '_ {
        let positions = self.sources.iter().enumerate();
        positions.flat_map(|(at, each)| each.iter().enumerate().map(move |(number, &source)| (at, number, source)))
    }
}

pub struct Finder<'a> {
    steps: &'a [Step],
    uses: Uses,
    shapes: Vec<usize>,
    signatures: Vec<usize>,
    tuning: Tuning,
    pub work: usize,
}

impl<'a> Finder<'a> {
    pub fn new(steps: &'a [Step], outputs: &[Operand], tuning: Tuning) -> Self {
        let shapes = numbered(steps.iter().map(|step| step.shape(|_| Limb(0))));
        let mut links = links(steps, 1);
        for (step, links) in steps.iter().zip(&mut links) {
            links.iter_mut().skip(step.args.len()).for_each(|access| access.0 = 0);
        }
        let signatures = numbered(shapes.iter().zip(links));
        Finder { steps, uses: Uses::new(steps, outputs), shapes, signatures, tuning, work: 0 }
    }

    /// Repetitions within the gaps that do not overlap. The one that saves most is taken first.
    pub fn find(&mut self, mut gaps: Vec<(usize, usize)>, lanes: bool) -> Vec<Repetition> {
        let mut allowed = self.tuning.most_loop_passes * self.steps.len() + self.tuning.loop_steps_always_allowed;
        let mut found = Vec::new();
        while let Some((low, high)) = gaps.pop().filter(|_| allowed > 0) {
            allowed = allowed.saturating_sub(high - low);
            self.work += (high - low) * if lanes { 8 } else { 4 };
            if let Some(best) = self.best(low, high, lanes) {
                gaps.extend([(low, best.start), (best.end(), high)]);
                found.push(best);
            }
        }
        found
    }

    fn best(&mut self, low: usize, high: usize, lanes: bool) -> Option<Repetition> {
        let (mut most, mut best, multiples) = (0, None, 1..=self.tuning.most_period_multiples);
        for (length, end, period) in stretches(&self.signatures[low..high], self.tuning.periods_per_scale) {
            if (length + period) as i64 > most {
                let found = multiples.clone().find_map(|n| self.checked(low, low + end + period, period * n, false));
                self.keep_better(found, &mut most, &mut best);
            }
        }
        let shapes = if lanes { &self.shapes[low..high] } else { &[] };
        for (length, end, period) in stretches(shapes, self.tuning.periods_per_scale) {
            for span in multiples.clone().map(|n| period * n) {
                for last in distinct([end + period, end + period - (length + period) % span]) {
                    let found = self.checked(low, low + last, span, true);
                    self.keep_better(found, &mut most, &mut best);
                }
            }
        }
        best
    }

    fn keep_better(&self, found: Option<Repetition>, most: &mut i64, best: &mut Option<Repetition>) {
        if let Some(saving) = found.as_ref().map(|each| self.saving(each)).filter(|saving| saving > most) {
            (*most, *best) = (saving, found);
        }
    }

    /// Take the pattern from the last two trips, and go back for as long as steps keep to it.
    fn checked(&mut self, low: usize, end: usize, period: usize, lanes: bool) -> Option<Repetition> {
        let last = end.checked_sub(period).filter(|&last| last >= low + period)?;
        if self.shapes[last - period..last] != self.shapes[last..end] {
            return None;
        }
        self.work += 5 + period;
        let mut found = self.last_trip(last, period, lanes)?;
        let start = self.earliest_start(low, &found);
        self.work += 3 * (end - start);
        found.trips = Some((end - start) / period).filter(|&trips| trips >= 2)?;
        let latest = end - found.trips * period;
        found.start = self.narrowest(start, latest);
        (found.before, found.after) = (found.start - start, latest - found.start);
        found.sources.rotate_right(found.after);
        Some(self.without_odd_ends(found))
    }

    fn last_trip(&self, start: usize, period: usize, lanes: bool) -> Option<Repetition> {
        let (mut sources, mut strides) = (Vec::new(), Vec::<(usize, i64)>::new());
        for i in start..start + period {
            let (step, before) = (&self.steps[i], &self.steps[i - period]);
            if matches!(step.kind, Kind::Point | Kind::Advance) {
                return None;
            }
            let new = step.cursor.filter(|&cursor| strides.iter().all(|known| known.0 != cursor));
            strides.extend(new.map(|cursor| (cursor, step.offset - before.offset)));
            let source = |(&arg, &earlier): (&Operand, &Operand)| {
                let (at, result) = self.uses.made_at(arg);
                if arg.value().is_none() || arg == earlier {
                    return Some(Source::Fixed);
                } else if lanes && at < (start - period) as i64 {
                    return Some(Source::Queued);
                }
                let position = (at - start as i64).rem_euclid(period as i64) as usize;
                let is_alike = at >= 0 && self.shapes[at as usize] == self.shapes[start + position];
                is_alike.then_some(Source::Computed(i as i64 - at, result))
            };
            sources.push(step.args.iter().zip(&before.args).map(source).collect::<Option<_>>()?);
        }
        Some(Repetition { start, period, trips: 1, sources, strides, before: 0, after: 0 })
    }

    fn earliest_start(&self, low: usize, last: &Repetition) -> usize {
        let (mut start, mut standing_for) = (low as i64, Map::default());
        for i in (low..last.end()).rev() {
            let (here, back) = (i as i64, last.end() - 1 - i);
            if here < start {
                break;
            }
            let (trips_on, position) = (-((back / last.period) as i64), last.period - 1 - back % last.period);
            let (step, model) = (&self.steps[i], &self.steps[last.start + position]);
            let strays =
                |&(cursor, stride): &_| step.cursor == Some(cursor) && step.offset - model.offset != trips_on * stride;
            if self.shapes[i] != self.shapes[last.start + position] || last.strides.iter().any(strays) {
                return i + 1;
            }
            for ((&arg, &usual), &source) in step.args.iter().zip(&model.args).zip(&last.sources[position]) {
                let actual = self.uses.made_at(arg);
                if let Source::Computed(distance, result) = source {
                    let expected = (here - distance, result);
                    if *standing_for.entry(expected).or_insert(arg) != arg {
                        return i + 1;
                    } else if actual != expected {
                        // It can only be a carried value's first.
                        start = start.max(here.min(expected.0.max(actual.0)) + 1);
                    }
                } else if arg.value() == usual.value() || source == Source::Queued {
                    start = start.max(here.min(actual.0) + 1);
                } else {
                    return i + 1;
                }
            }
        }
        start as usize
    }

    /// The step in this range, ends included, into which the fewest values are live.
    fn narrowest(&self, low: usize, high: usize) -> usize {
        let (mut live, mut best) = (0, (0, low));
        for i in low..high {
            live += self.uses.born(&self.steps[i]) - self.uses.dying(&self.steps[i], i).len() as i64;
            best = best.min((live, i + 1));
        }
        best.1
    }

    /// Leave out a first or last trip if it alone has other constants, which would all have to come from a table.
    fn without_odd_ends(&self, found: Repetition) -> Repetition {
        if found.trips < self.tuning.trips_worth_peeling || found.arguments().any(|each| each.2 == Source::Queued) {
            return found;
        }
        let (mut head, mut tail) = (0, 0);
        for (position, number, _) in found.arguments().filter(|each| each.2 == Source::Fixed) {
            if let [first, middle @ .., last] = &self.column(&found, position, number)[..] {
                if middle.iter().all(|each| *each == middle[0]) {
                    (head, tail) = (head | usize::from(*first != middle[0]), tail | usize::from(*last != middle[0]));
                }
            }
        }
        if head + tail == 0 {
            return found;
        }
        let (start, trips) = (found.start + head * found.period, found.trips - head - tail);
        Repetition { start, trips, before: 0, after: 0, ..found }
    }

    /// In steps. A value that waits several trips moves along a chain of variables, at a copy for each.
    fn saving(&self, found: &Repetition) -> i64 {
        let (period, trips, mut waits) = (found.period as i64, found.trips as i64, Map::default());
        let mut copies = 0;
        let mut wait = |position: i64, result: i64, trips: i64| {
            let longest = waits.entry((position.rem_euclid(period), result)).or_insert(1);
            copies += 0.max(trips - *longest);
            *longest = trips.max(*longest);
        };
        for (position, _, source) in found.arguments() {
            if let Source::Computed(distance, result) = source {
                wait(position as i64 - distance, result, -(position as i64 - distance).div_euclid(period));
            }
        }
        for (i, step) in (0..).zip(&self.steps[found.start..found.end()]) {
            for (result, value) in (0..).zip(&step.results) {
                if value.and_then(|value| self.uses.last.get(&value)).is_some_and(|&last| last >= found.end()) {
                    wait(i, result, trips - i / period);
                }
            }
        }
        let weight = |step: &Step| match step.kind {
            Kind::Invoke => 2 + step.args.len(),
            Kind::Macro | Kind::Substitute => self.tuning.steps_in_a_macro,
            _ => 1,
        };
        let trip = self.steps[found.start..][..found.period].iter().map(weight).sum::<usize>() as i64;
        let queued = found.arguments().filter(|each| each.2 == Source::Queued);
        let queues = distinct(queued.map(|(position, number, _)| self.column(found, position, number))).len();
        if queues * found.trips > self.tuning.most_queued_limbs || (queues == 0 && copies > 2 * trip) {
            return 0;
        }
        (trips - 1) * trip - self.tuning.steps_in_loop_control as i64 - 2 * copies.max(queues as i64 * (trips - 1))
    }

    /// One argument, trip by trip.
    fn column(&self, found: &Repetition, position: usize, number: usize) -> Vec<Operand> {
        (0..found.trips).map(|trip| self.steps[found.start + trip * found.period + position].args[number]).collect()
    }
}
