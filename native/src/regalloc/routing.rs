//! Steering each loop phi's next value back to the register that its variable started in.
//!
//! Follow one register through a loop's body, and it is a track that runs from value to tied value. Tracks meet at
//! switches, where either way of going on costs the same:
//!
//! - at a commutative instruction whose operands both die, either track may carry the result, and the other ends;
//! - at a copy, either the old register or the new one may be the one that is overwritten.
//!
//! A phi needs no move if the track of its variable leads to its next value, or else ends before the track that does
//! lead there begins. The second case is how a key is loaded into the register that becomes the new word.
//!
//! Routes are found one at a time, as cheapest paths. Throwing a switch that a finished route depends on is dear, and
//! dearer each time; the routes that it breaks are found again. This is the negotiation that routes wires in an FPGA.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use super::collections::Map;
use super::input::Tuning;
use super::ir::renamed;

/// Unless crossed, each input leads to the output on its own side.
#[derive(Default)]
pub struct Switch {
    pub inputs: [usize; 2],
    pub outputs: [usize; 2],
    /// Where in the block the commutative instruction is, if it is not a copy.
    pub commutes: Option<usize>,
    pub crossed: bool,
    pub contests: usize,
    pub routes: Vec<usize>,
}

/// The segments of one block, between its switches.
#[derive(Default)]
pub struct Tracks {
    pub switches: Vec<Switch>,
    /// When a segment that continues no other begins, and when one that no other continues ends.
    pub starts: Map<usize, usize>,
    pub ends: Map<usize, usize>,
    /// The segment that continues one after an inner region.
    pub passes: Map<usize, usize>,
}

/// Switches, and whether each is crossed.
type Path = Vec<(usize, bool)>;
/// By segment, the cost of getting there and the segment before it.
type Reached = Map<usize, (usize, usize)>;

/// Set the switches so that as many as possible of these (variable, next) segments can share a register.
pub fn route(tracks: &mut Tracks, journeys: &[(usize, usize)], tuning: &Tuning) {
    if journeys.is_empty() || tracks.switches.is_empty() {
        return;
    }
    let mut router = Router::new(tracks, tuning);
    let mut paths = router.claim_present_paths(journeys);
    let mut waiting: VecDeque<usize> = (0..paths.len()).filter(|&index| paths[index].is_none()).collect();
    let settings = |switches: &[Switch]| switches.iter().map(|switch| switch.crossed).collect::<Vec<_>>();
    let (mut fewest, mut best) = (waiting.len(), settings(&router.tracks.switches));
    for _ in 0..3 * journeys.len() {
        let Some(index) = waiting.pop_front() else { break };
        paths[index] = router.cheapest_path(journeys[index]);
        let switches = &mut router.tracks.switches;
        for (at, crossed) in paths[index].clone().into_iter().flatten() {
            if switches[at].crossed != crossed {
                switches[at].crossed = crossed;
                switches[at].contests += usize::from(!switches[at].routes.is_empty());
                for broken in switches[at].routes.clone() {
                    for (other, _) in paths[broken].take().into_iter().flatten() {
                        let routes = &mut switches[other].routes;
                        routes.iter().position(|&route| route == broken).map(|found| routes.remove(found));
                    }
                    waiting.push_back(broken);
                }
            }
            switches[at].routes.push(index);
        }
        let unrouted = paths.iter().filter(|path| path.is_none()).count();
        if unrouted < fewest {
            (fewest, best) = (unrouted, settings(switches));
        }
    }
    for (switch, crossed) in router.tracks.switches.iter_mut().zip(best) {
        (switch.crossed, switch.routes) = (crossed, Vec::new());
    }
    if fewest > 0 {
        router.salvage(journeys);
    }
}

/// The tracks as seen going forwards, or going backwards.
#[derive(Default)]
struct Direction {
    /// The switch that a segment runs into, and where that leads straight and crossed.
    ahead: Map<usize, (usize, [usize; 2])>,
    passes: Map<usize, usize>,
}

impl Direction {
    fn follow(&self, mut segment: usize, switches: &[Switch]) -> (usize, Path) {
        let mut path = Vec::new();
        loop {
            if let Some(&(at, ways)) = self.ahead.get(&segment) {
                path.push((at, switches[at].crossed));
                segment = ways[usize::from(switches[at].crossed)];
            } else if let Some(&next) = self.passes.get(&segment) {
                segment = next;
            } else {
                return (segment, path);
            }
        }
    }

    fn explore(&self, origin: usize, switches: &[Switch], tuning: &Tuning) -> Reached {
        let (mut reached, mut frontier) = (Reached::default(), BinaryHeap::from([Reverse((0, origin, origin))]));
        while reached.len() < tuning.routing_segments {
            let Some(Reverse((cost, mut segment, mut previous))) = frontier.pop() else { break };
            // Going on as the switches stand is free, so a whole track is taken at once.
            while !reached.contains_key(&segment) {
                reached.insert(segment, (cost, previous));
                previous = segment;
                segment = self.ahead.get(&segment).map_or(renamed(&self.passes, segment), |&(at, ways)| {
                    let Switch { crossed, routes, contests, .. } = &switches[at];
                    let price = 1 + tuning.rerouting_price * routes.len() * (1 + contests);
                    frontier.push(Reverse((cost + price, ways[usize::from(!crossed)], previous)));
                    ways[usize::from(*crossed)]
                });
            }
        }
        reached
    }

    fn path_to(&self, mut segment: usize, reached: &Reached) -> Path {
        let mut path = Vec::new();
        while reached[&segment].1 != segment {
            let previous = reached[&segment].1;
            path.extend(self.ahead.get(&previous).map(|&(at, ways)| (at, segment == ways[1])));
            segment = previous;
        }
        path
    }
}

struct Router<'a> {
    tracks: &'a mut Tracks,
    tuning: &'a Tuning,
    forwards: Direction,
    backwards: Direction,
}

impl<'a> Router<'a> {
    fn new(tracks: &'a mut Tracks, tuning: &'a Tuning) -> Self {
        let (mut forwards, mut backwards) = <(Direction, Direction)>::default();
        forwards.passes.extend(&tracks.passes);
        backwards.passes.extend(tracks.passes.iter().map(|(&before, &after)| (after, before)));
        for (at, &Switch { inputs: [a, b], outputs: [c, d], .. }) in tracks.switches.iter().enumerate() {
            forwards.ahead.extend([(a, (at, [c, d])), (b, (at, [d, c]))]);
            backwards.ahead.extend([(c, (at, [a, b])), (d, (at, [b, a]))]);
        }
        Self { tracks, tuning, forwards, backwards }
    }

    /// The path of each journey that works as the switches stand.
    fn claim_present_paths(&mut self, journeys: &[(usize, usize)]) -> Vec<Option<Path>> {
        let Tracks { switches, starts, ends, .. } = &mut *self.tracks;
        let mut paths = Vec::new();
        for &(variable, next) in journeys {
            let (last, outward) = self.forwards.follow(variable, switches);
            let (first, homeward) = self.backwards.follow(next, switches);
            let is_vacated = ends.get(&last).zip(starts.get(&first)).is_some_and(|(end, start)| end < start);
            let path = if last == next { Some(outward) } else { is_vacated.then(|| [outward, homeward].concat()) };
            path.iter().flatten().for_each(|&(at, _)| switches[at].routes.push(paths.len()));
            paths.push(path);
        }
        paths
    }

    /// Where a move is certain and the register stays in use, take the next value from a track that starts late.
    ///
    /// Then the moves form no cycle, and `early_copies` may be able to free the register in time.
    fn salvage(&mut self, journeys: &[(usize, usize)]) {
        let paths = self.claim_present_paths(journeys);
        let Tracks { switches, starts, .. } = &mut *self.tracks;
        for (index, &(variable, next)) in journeys.iter().enumerate().filter(|each| paths[each.0].is_none()) {
            let last = self.forwards.follow(variable, switches).0;
            if journeys.iter().any(|journey| journey.1 == last) {
                let reached = self.backwards.explore(next, switches, self.tuning);
                let cheap = reached.iter().filter(|(_, way)| way.0 < self.tuning.rerouting_price);
                let latest = cheap.filter_map(|(&segment, _)| Some((*starts.get(&segment)?, segment))).max();
                for (at, crossed) in latest.into_iter().flat_map(|start| self.backwards.path_to(start.1, &reached)) {
                    switches[at].crossed = crossed;
                    switches[at].routes.push(index);
                }
            }
        }
    }

    fn cheapest_path(&self, (variable, next): (usize, usize)) -> Option<Path> {
        let Tracks { switches, starts, ends, .. } = &*self.tracks;
        let outward = self.forwards.explore(variable, switches, self.tuning);
        let homeward = self.backwards.explore(next, switches, self.tuning);
        let mut options: Vec<_> =
            outward.iter().filter_map(|(&s, way)| Some((way.0 + homeward.get(&s)?.0, s, s))).collect();
        let mut events: Vec<_> = outward.iter().filter_map(|(&s, way)| Some((ends.get(&s)?, true, way.0, s))).collect();
        events.extend(homeward.iter().filter_map(|(&s, way)| Some((starts.get(&s)?, false, way.0, s))));
        events.sort_unstable();
        // The cheapest way to have left the register by now.
        let mut ended: Option<(usize, usize)> = None;
        for (_, is_end, cost, segment) in events {
            match is_end {
                true => ended = ended.into_iter().chain([(cost, segment)]).min(),
                false => options.extend(ended.map(|(leaving, last)| (leaving + cost, last, segment))),
            }
        }
        let (_, last, first) = options.into_iter().min()?;
        Some([self.forwards.path_to(last, &outward), self.backwards.path_to(first, &homeward)].concat())
    }
}
