//! Finding stretches of straight code that occur in several places, whatever their operands are called.
//!
//! Two stretches are the same if their steps are, with each operand given as the distance back to its previous mention,
//! or as new. Stretches are grown side by side from every likely start. Only what rolled code will hold is credited:
//! the steps outside the loops, and one trip of each.

use std::hash::{Hash, Hasher};

use super::collections::{grouped, number, Map};
use super::step::{links, Imm, Kind, Limb, Link, Operand, Step, Uses};
use super::Tuning;

const NEVER: usize = 1 << 30;

/// A kernel's steps, described for comparison.
pub struct Text {
    steps: Vec<Step>,
    shapes: Vec<usize>,
    links: Vec<Vec<Link>>,
    /// Of all the steps before each.
    bytes: Vec<f64>,
    born: Vec<i64>,
    /// Where each value that is last read here was made.
    dying: Vec<Vec<i64>>,
    /// Whether a stretch may start or end before each step.
    is_seam: Vec<bool>,
}

impl Text {
    /// `is_seam` says where the site changes. Where the fewest values are live is a seam too.
    pub fn new(
        steps: Vec<Step>,
        outputs: &[Operand],
        bytes: Vec<f64>,
        mut is_seam: Vec<bool>,
        numbers: &mut Map<Step, usize>,
    ) -> Self {
        // The constants of these may differ from place to place, and are then passed as arguments.
        let takes_any = |step: &Step| matches!(step.kind, Kind::Xor | Kind::Add | Kind::Sub);
        let shapes =
            steps.iter().map(|s| number(numbers, s.shape(|c| Imm(if takes_any(s) { 0 } else { c })))).collect();
        let uses = Uses::new(&steps, outputs);
        let born: Vec<_> = steps.iter().map(|step| uses.born(step)).collect();
        let made = |(i, step)| uses.dying(step, i).into_iter().map(|value| uses.made_at(Limb(value)).0).collect();
        let dying: Vec<Vec<_>> = steps.iter().enumerate().map(made).collect();
        let mut live = vec![0, 0];
        for (born, dying) in born.iter().zip(&dying) {
            live.push(live[live.len() - 1] + born - dying.len() as i64);
        }
        live.push(0);
        for (is_seam, around) in is_seam.iter_mut().zip(live.windows(3)) {
            *is_seam |= around[1] <= around[0].min(around[2]) && around[1] < around[0].max(around[2]);
        }
        Text { links: links(&steps, NEVER), steps, shapes, bytes, born, dying, is_seam }
    }

    fn token(&self, start: usize, length: usize) -> Token<'_> {
        Token { shape: self.shapes[start + length], links: &self.links[start + length], length }
    }

    /// Where the stretch of `model` occurs here, without overlaps.
    fn places_of(&self, model: &Text, start: usize, length: usize) -> Vec<usize> {
        let mut found = Vec::new();
        for (at, shapes) in self.shapes.windows(length).enumerate() {
            let is_free = found.last().map_or(true, |last| at >= last + length);
            let is_alike = is_free && shapes[0] == model.shapes[start] && *shapes == model.shapes[start..][..length];
            if is_alike && (0..length).all(|i| self.token(at, i) == model.token(start, i)) {
                found.push(at);
            }
        }
        found
    }
}

/// The step that follows a stretch, as seen from inside it: what lies further back is new.
#[derive(Clone, Eq)]
struct Token<'a> {
    shape: usize,
    links: &'a [Link],
    length: usize,
}

impl Token<'_> {
    fn inside(&self) -> impl Iterator<Item = Option<&Link>> {
        self.links.iter().map(|link| Some(link).filter(|link| link.0 <= self.length))
    }
}

impl PartialEq for Token<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.inside().eq(other.inside())
    }
}

impl Hash for Token<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shape.hash(state);
        self.inside().for_each(|link| link.hash(state));
    }
}

struct Occurrence {
    text: usize,
    start: usize,
    room: usize,
    results: i64,
}

/// Its text, start and length; the bytes that it saves; its arguments; and where it starts in each text.
pub type Stretch = (usize, usize, usize, f64, usize, Vec<Vec<usize>>);

/// The stretches most worth a subroutine with at most so many arguments and results, and the work done.
///
/// `loops` has the start, period and end of each text's loops. `call_bytes` takes results and arguments.
pub fn common_stretches(
    texts: &[Text],
    loops: &[Vec<(usize, usize, usize)>],
    most_limbs: usize,
    most_work: usize,
    call_bytes: impl Fn(usize, usize) -> f64,
    tuning: Tuning,
) -> (Vec<Stretch>, usize) {
    let mut everywhere = Vec::new();
    for (text, loops) in loops.iter().enumerate() {
        let (mut done, count) = (0, texts[text].steps.len());
        for &(first, period, end) in loops.iter().chain(&[(count, 0, count)]) {
            for start in (done..first + period).filter(|&start| texts[text].is_seam[start]) {
                let room = if start < first { first - start } else { period }.min(tuning.longest_subroutine);
                everywhere.push(Occurrence { text, start, room, results: 0 });
            }
            done = end;
        }
    }
    let (mut found, mut work, mut growing) = (Vec::<Stretch>::new(), 0, vec![(everywhere, 0, 0, None)]);
    while let Some((places, length, arguments, cursor)) = growing.pop().filter(|_| work < most_work) {
        work += 6 + 3 * places.len();
        let roomy = places.into_iter().filter(|place| length < place.room);
        for (_, mut group) in grouped(roomy.map(|place| (texts[place.text].token(place.start, length), place))) {
            let (number, start) = (group[0].text, group[0].start);
            let (text, at) = (&texts[number], start + length);
            let step = &text.steps[at];
            let arguments = arguments + text.links[at][..step.args.len()].iter().filter(|link| link.0 > length).count();
            let is_fixed = matches!(step.kind, Kind::Point | Kind::Advance | Kind::Gather);
            let has_two_cursors = cursor.zip(step.cursor).is_some_and(|(a, b)| a != b);
            if group.len() < 2 || is_fixed || has_two_cursors || arguments > most_limbs {
                continue;
            }
            for place in &mut group {
                let (text, i) = (&texts[place.text], place.start + length);
                place.results +=
                    text.born[i] - text.dying[i].iter().filter(|&&at| at >= place.start as i64).count() as i64;
            }
            let results = group.iter().fold(0, |most, place| place.results.max(most)) as usize;
            let count = count_apart(&group, length + 1);
            if text.is_seam[at + 1] && count >= 2.0 && results <= most_limbs {
                let saved = (count - 1.0) * (text.bytes[at + 1] - text.bytes[start]);
                let gain = saved - count * call_bytes(results, arguments) - tuning.return_bytes;
                found.extend((gain > 0.0).then_some((number, start, length + 1, gain, arguments, Vec::new())));
            }
            growing.push((group, length + 1, arguments, cursor.or(step.cursor)));
        }
    }
    found.sort_by(|a, b| b.3.total_cmp(&a.3).then(a.2.cmp(&b.2)));
    found.truncate(tuning.subroutines_weighed);
    for (model, start, length, _, _, places) in &mut found {
        *places = texts.iter().map(|text| text.places_of(&texts[*model], *start, *length)).collect();
    }
    (found, work)
}

/// How many do not overlap.
fn count_apart(group: &[Occurrence], length: usize) -> f64 {
    let (mut count, mut last) = (1.0, &group[0]);
    for place in &group[1..] {
        if place.text != last.text || place.start >= last.start + length {
            (count, last) = (count + 1.0, place);
        }
    }
    count
}
