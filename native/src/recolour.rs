//! The search of `backends/armv7m/recolouring.py`, which describes it and the fields of its records.

use crate::webs::{Colouring, Web};

const EPSILON: f64 = 1e-6;
const LOW_UNITS: usize = 8;

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Site(Vec<usize>, Rule);

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Rule {
    price: f64,
    tolerated: f64,
    computes: bool,
    when_low: bool,
    sources: usize,
    when_high: bool,
    listed: (usize, usize),
    disorder: (f64, f64),
}

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Terms {
    barred: Vec<usize>,
    weights: Vec<usize>,
    savings: Vec<f64>,
    seeks_low: bool,
    longest_chain: (usize, usize),
}

impl Site {
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let listed = &self.0[self.1.listed.0..self.1.listed.1];
        (0..listed.len()).flat_map(move |at| listed[at + 1..].iter().map(move |&later| (listed[at], later)))
    }

    fn cost(&self, units: &[usize]) -> f64 {
        let Site(webs, rule) = self;
        let low = webs.iter().all(|&web| units[web] < LOW_UNITS);
        let in_place = webs.iter().skip(1).take(rule.sources).any(|&web| units[web] == units[webs[0]]);
        match self.pairs().filter(|&(a, b)| units[a] >= units[b]).count() {
            0 if (low && rule.when_low) || (in_place && (low || rule.when_high)) => 0.0,
            0 => rule.price,
            inversions => rule.disorder.0 + rule.disorder.1 * inversions as f64,
        }
    }
}

/// Moves to anneal by, each a web, a unit and a tolerance; and the tries of the descent that follows.
type Stage = (Vec<(usize, usize, f64)>, usize);

struct Search<'a> {
    colouring: Colouring<'a>,
    sites: &'a [Site],
    terms: &'a Terms,
    /// How many webs each unit has.
    populations: Vec<usize>,
}

impl Search<'_> {
    /// Of these sites, and of saving the units in use.
    fn cost(&self, lines: &[usize]) -> (f64, f64) {
        let used = self.terms.weights.iter().zip(&self.populations).filter(|(_, &count)| count > 0);
        let saving = self.terms.savings[used.map(|(weight, _)| weight).sum::<usize>()];
        (lines.iter().map(|&at| self.sites[at].cost(&self.colouring.units)).sum(), saving)
    }

    fn exchange(&mut self, chain: &[usize], both: usize) {
        for unit in chain.iter().map(|&web| self.colouring.units[web]) {
            self.populations[unit] -= 1;
            self.populations[both - unit] += 1;
        }
        self.colouring.exchange(chain, both);
    }

    /// Move the web if that adds less than the tolerance, and return what it added.
    fn attempt(&mut self, web: usize, unit: usize, tolerance: f64) -> Option<f64> {
        let old = self.colouring.units[web];
        if unit == old || self.terms.barred.contains(&unit) {
            return None;
        }
        let chain = self.colouring.chain(web, unit, self.terms.longest_chain)?;
        let lines = self.colouring.lines_of(&chain);
        let before = self.cost(&lines);
        self.exchange(&chain, old + unit);
        let after = self.cost(&lines);
        let change = (after.0 - before.0) + (after.1 - before.1);
        if change >= tolerance {
            self.exchange(&chain, old + unit);
        }
        (change < tolerance).then_some(change)
    }

    /// Try what might make the site free, until it is. `tally` counts the tries, and those that gained.
    fn mend(&mut self, site: &Site, tally: &mut (usize, usize)) -> Option<()> {
        let Site(webs, rule) = site;
        let mut remedy = |search: &mut Self, web, unit| {
            tally.0 += 1;
            tally.1 += usize::from(search.attempt(web, unit, -EPSILON).is_some());
            (site.cost(&search.colouring.units) != 0.0).then_some(())
        };
        for (a, b) in site.pairs() {
            if self.colouring.units[a] > self.colouring.units[b] {
                remedy(self, a, self.colouring.units[b])?;
            }
        }
        for &source in webs.iter().skip(1).filter(|_| rule.computes) {
            let (from, to) = (self.colouring.units[source], self.colouring.units[webs[0]]);
            remedy(self, webs[0], from)?;
            remedy(self, source, to)?;
        }
        for (web, unit) in webs.iter().flat_map(|&web| (0..LOW_UNITS).map(move |unit| (web, unit))) {
            if self.terms.seeks_low && self.colouring.units[web] >= LOW_UNITS {
                remedy(self, web, unit)?;
            }
        }
        Some(())
    }

    fn descend(&mut self, tries: usize) {
        let (mut tally, mut gains) = ((0, 0), None);
        while gains.replace(tally.1) != Some(tally.1) {
            for site in self.sites {
                if site.cost(&self.colouring.units) > if tally.0 < tries { 0.0 } else { site.1.tolerated } {
                    self.mend(site, &mut tally);
                }
            }
        }
    }

    fn anneal(&mut self, moves: &[(usize, usize, f64)]) {
        let (mut total, mut least, mut best) = (0.0, 0.0, (self.colouring.units.clone(), self.populations.clone()));
        for &(web, unit, tolerance) in moves {
            total += self.attempt(web, unit, tolerance).unwrap_or(0.0);
            if total < least - EPSILON {
                (least, best) = (total, (self.colouring.units.clone(), self.populations.clone()));
            }
        }
        (self.colouring.units, self.populations) = best;
    }
}

/// Each web's unit, after all the stages.
#[cfg_attr(feature = "python", pyo3::pyfunction)]
pub fn recolour(webs: Vec<Web>, sites: Vec<Site>, terms: Terms, stages: Vec<Stage>) -> Vec<usize> {
    let colouring = Colouring::new(&webs, sites.iter().map(|site| &site.0));
    let populations = (0..terms.weights.len()).map(|unit| webs.iter().filter(|web| web.unit == unit).count()).collect();
    let mut search = Search { colouring, sites: &sites, terms: &terms, populations };
    for (moves, tries) in stages {
        search.anneal(&moves);
        search.descend(tries);
    }
    search.colouring.units
}
