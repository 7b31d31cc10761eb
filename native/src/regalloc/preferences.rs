//! What each bundle asks for, and what others want meanwhile: all of colouring that is the same in every attempt.

use std::sync::Arc;

use super::bundles::{merge_ranges, Bundle};
use super::collections::{distinct, pin, size, units_in, Intervals, ListMap, Map, Mask, NONE};
use super::live_ranges::{LiveRanges, RangeMove};
use super::pairing::{choose_pairs, Pairs};

/// The lowest goes first: by heat, by the scarcity of its classes where it is hottest, at an edge or not, by the
/// scarcity of any class, by what being in a pair is worth, by its likes, and by its start.
pub type Urgency = (i64, usize, bool, usize, u8, i64, usize);

/// A multiple of the sizes of most classes, to be shared among a class's units.
const SHARES: usize = 720;

pub struct Request {
    pub bundle: Bundle,
    pub urgency: Urgency,
    /// Otherwise it can be left to the linear scan.
    pub is_particular: bool,
    /// The narrower the classes that are wanted of a unit in the bundle's lifetime, the later.
    pub units: Vec<usize>,
    /// Its ranges that have mates.
    pub paired: Vec<usize>,
    /// The ranges at the other ends of its moves, and the weights of those.
    pub neighbours: Vec<(usize, i64)>,
    /// Likewise, ranges in whose units it would close a cycle of moves.
    pub rivals: Vec<(usize, i64)>,
    pub hottest: usize,
    /// For classes that it does not need while it is hottest, how many units are left by those who do.
    pub spare: Vec<(Mask, usize)>,
}

/// By range, other ranges and weights.
type Links = Map<usize, Vec<(usize, i64)>>;

#[derive(Default)]
pub struct Preferences {
    pub live: LiveRanges,
    /// The ranges that are in bundles, and by range the index of its bundle's request, or `NONE`.
    pub bundled: Vec<usize>,
    pub bundle_of: Vec<usize>,
    pub requests: Vec<Arc<Request>>,
    pub pairs: Pairs,
    neighbours: Links,
    rivals: Links,
    /// By class, when a bundle that wants it is live.
    wanted: ListMap<Mask, Intervals>,
    /// By class of several units, how many ranges want to be within it at each position.
    crowds: Map<Mask, Vec<usize>>,
}

impl Preferences {
    pub fn gather(mut live: LiveRanges) -> Self {
        let ends = |moves: &[RangeMove]| moves.iter().flat_map(|each| [each.source, each.target]).collect::<Vec<_>>();
        let mut bundled = [ends(&live.moves), live.constrained.clone()].concat();
        bundled.extend(live.wide.iter().flat_map(|pair| [pair.0, pair.1]));
        bundled.extend((0..live.ranges.len()).filter(|&range| live[range].is_idle));
        bundled.extend(ends(if live.machine.copies_pairs { &live.copies } else { &[] }));
        let bundled = distinct(bundled);
        let mut bundles = merge_ranges(&live, &bundled, live.moves.clone());
        let mut bundle_of = vec![NONE; live.ranges.len()];
        for (index, bundle) in bundles.iter().enumerate() {
            bundle.ranges.iter().for_each(|&range| bundle_of[range] = index);
        }
        let (pairs, rivals) = (choose_pairs(&mut live, &mut bundles, &bundle_of), rivals(&live.moves, &bundle_of));
        let mut all = Self { live, bundled, bundle_of, pairs, rivals, ..Self::default() };
        for each in &all.live.moves {
            all.neighbours.entry(each.source).or_default().push((each.target, each.weight));
            all.neighbours.entry(each.target).or_default().push((each.source, each.weight));
        }
        for bundle in &bundles {
            bundle.classes.iter().for_each(|&class| all.wanted.at(class).add_all(&bundle.lifetime));
        }
        for class in all.wanted.keys().filter(|&class| pin(class).is_none()) {
            all.crowds.insert(class, all.live.pressures(|range| range.wants.keys().any(|own| own & !class == 0)));
        }
        all.requests = bundles.into_iter().map(|bundle| all.request(bundle)).collect();
        all
    }

    pub fn request(&self, bundle: Bundle) -> Arc<Request> {
        let (live, ranges, tuning) = (&self.live, &bundle.ranges, &self.live.machine.tuning);
        let hottest = ranges.iter().copied().min_by_key(|&range| -live[range].weight).expect("no bundle is empty");
        let (heat, (first, last)) = (live[hottest].weight, live[hottest].interval());
        let hot_ranges = ranges.iter().filter(|&&range| live[range].weight == heat);
        let hot_classes: Vec<Mask> = hot_ranges.flat_map(|&range| live[range].wants.keys()).collect();
        let linked = |links: &Links| ranges.iter().filter_map(|range| links.get(range)).flatten().copied().collect();
        let (mut neighbours, rivals): (Vec<_>, _) = (linked(&self.neighbours), linked(&self.rivals));
        neighbours.retain(|neighbour| !ranges.contains(&neighbour.0));
        let paired: Vec<usize> = ranges.iter().copied().filter(|range| self.pairs.mates.contains_key(range)).collect();
        let bond: i64 = paired.iter().map(|range| self.pairs.mates[range].1).sum();
        let moved = ranges.iter().filter(|range| self.neighbours.contains_key(range));
        let is_at_edge = |range| self.neighbours.contains_key(&range) || live[range].is_idle;
        let urgency = (
            -heat,
            hot_classes.iter().map(|&class| size(class)).fold(tuning.scarce_class_units + 1, usize::min),
            !is_at_edge(hottest),
            bundle.classes.iter().map(|&class| size(class)).fold(live.machine.units.len(), usize::min),
            if paired.is_empty() {
                2
            } else {
                ((last - first) as i64 * heat > bond * tuning.pair_positions_per_move).into()
            },
            -moved.flat_map(|&range| live[range].likes.pairs()).map(|like| like.1).sum::<i64>(),
            first,
        );
        let mut spare = Vec::new();
        for (class, wanted) in self.wanted.0.iter().filter(|each| !bundle.moves.is_empty() && pin(each.0).is_none()) {
            if wanted.meets((first, last)) && hot_classes.iter().all(|hot| hot & !class != 0) {
                let peak = self.crowds[class][first..=last].iter().max().unwrap_or(&0);
                spare.push((*class, size(*class).saturating_sub(*peak)));
            }
        }
        let (mut units, mut contest) = (live.machine.units.clone(), [0; 64]);
        for (class, _) in self.wanted.0.iter().filter(|each| each.1.overlaps(&bundle.lifetime)) {
            let share = SHARES / size(*class);
            units_in(*class).for_each(|unit| contest[unit] += share);
        }
        units.sort_by_key(|&unit| contest[unit]);
        let is_particular = !bundle.classes.is_empty() || is_at_edge(ranges[0]) || paired.contains(&ranges[0]);
        Arc::new(Request { bundle, urgency, is_particular, units, paired, neighbours, rivals, hottest, spare })
    }
}

/// For each source of a move that must be made at an edge, the targets of the moves that must precede it.
fn rivals(moves: &[RangeMove], bundle_of: &[usize]) -> Links {
    let mut rivals = Links::default();
    let made: Vec<_> = moves.iter().filter(|each| bundle_of[each.source] != bundle_of[each.target]).collect();
    for together in made.chunk_by(|a, b| a.position == b.position) {
        let onward: Map<usize, usize> = together.iter().map(|each| (bundle_of[each.source], each.target)).collect();
        for each in together {
            let targets = std::iter::successors(Some(each.target), |&target| onward.get(&bundle_of[target]).copied());
            let links = targets.skip(1).take(together.len()).map(|target| (target, each.weight));
            rivals.entry(each.source).or_default().extend(links);
        }
    }
    rivals
}
