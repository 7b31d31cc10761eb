//! Where each bit of the graph lies, and the cheapest way to bring bits to where an operation wants them.

use std::sync::Arc;

use super::collections::{connected, distinct, lightest, map_for, Map};
use super::gather::{mask_of, Draft, Pattern, Place};
use super::networks;
use super::prices::Prices;
use super::step::{Emitter, Imm, Kernel, Kind, Limb, Operand, Value};
use super::Tuning;

/// A bit of the graph, or one of these three.
pub type Bit = i32;
pub const ANY: Bit = -1;
const ZERO: Bit = 0;
pub const ONE: Bit = 1;

/// The bits of one limb, by position.
pub type Contents = Vec<Bit>;
/// Its weight, and its steps.
pub type Recipe = (f64, Arc<Kernel>);
/// A move with the sources numbered in order of use: their known zeros, and the wanted limbs with each graph bit
/// replaced by 2 + source * width + position. Rounds repeat their shapes, so each is solved once.
type Shape = (Vec<u64>, Vec<Contents>);
type FirstStage<'a> = &'a dyn Fn(&mut Draft, &mut [Pattern]);

fn positions(limb: &[Bit], bit: Bit) -> u64 {
    mask_of((0..limb.len()).filter(|&at| limb[at] == bit))
}

/// The cheapest known way to do each shape of move, at one set of prices.
pub struct Recipes {
    pub prices: Prices,
    pub tuning: Tuning,
    /// In the units of `compiler/work.py`, since the caller last took them.
    pub work: usize,
    whole: Map<Shape, Recipe>,
    parts: Map<Shape, Recipe>,
}

impl Recipes {
    pub fn new(prices: Prices, tuning: Tuning) -> Self {
        Recipes { prices, tuning, work: 0, whole: Map::default(), parts: Map::default() }
    }

    /// The recipe and its inputs, from limbs that are numbered as in `held`. A bit that they lack is not wanted.
    pub fn between(&mut self, held: &[Contents], wanted: &[Contents]) -> (Recipe, Vec<Value>) {
        let mut places = map_for(held.len() * self.prices.bits);
        for (value, limb) in (0..).zip(held) {
            places.extend(limb.iter().zip(0..).filter(|(&bit, _)| bit > ONE).map(|(&bit, at)| (bit, (value, at))));
        }
        self.find(wanted, |bit| places.get(&bit).copied(), |value| positions(&held[value as usize], ZERO))
    }

    fn find(
        &mut self,
        wanted: &[Contents],
        place: impl Fn(Bit) -> Option<Place>,
        zeros: impl Fn(Value) -> u64,
    ) -> (Recipe, Vec<Value>) {
        self.work += wanted.len() * self.prices.bits / 3;
        let (shape, inputs) = self.shape(wanted, place, zeros);
        if let Some(recipe) = self.whole.get(&shape) {
            return (recipe.clone(), inputs);
        }
        let recipe = self.by_parts(&shape);
        self.whole.insert(shape, recipe.clone());
        (recipe, inputs)
    }

    fn shape<'a>(
        &self,
        wanted: impl IntoIterator<Item = &'a Contents>,
        place: impl Fn(Bit) -> Option<Place>,
        zeros: impl Fn(Value) -> u64,
    ) -> (Shape, Vec<Value>) {
        let mut inputs = Vec::new();
        let mut code = |&bit: &Bit| {
            let Some((value, at)) = (bit > ONE).then(|| place(bit)).flatten() else {
                return if bit > ONE { ANY } else { bit };
            };
            let source = inputs.iter().rposition(|&input| input == value).unwrap_or(inputs.len());
            inputs.extend((source == inputs.len()).then_some(value));
            (2 + source * self.prices.bits + at) as Bit
        };
        let limbs = wanted.into_iter().map(|limb| limb.iter().map(&mut code).collect()).collect();
        ((inputs.iter().copied().map(zeros).collect(), limbs), inputs)
    }

    fn place(&self, code: Bit) -> Option<Place> {
        let index = usize::try_from(code - 2).ok()?;
        Some(((index / self.prices.bits) as Value, index % self.prices.bits))
    }

    /// Limbs that share no source are solved apart.
    fn by_parts(&mut self, (zeros, limbs): &Shape) -> Recipe {
        let (mut emitter, mut outputs, mut weight) = (Emitter::new(zeros.len()), vec![Imm(0); limbs.len()], 0.0);
        let sources = |limb: &Contents| limb.iter().filter_map(|&code| Some(self.place(code)?.0)).collect();
        for members in connected(&limbs.iter().map(sources).collect::<Vec<Vec<_>>>()) {
            let wanted = members.iter().map(|&member| &limbs[member]);
            let (part, inputs) = self.shape(wanted, |code| self.place(code), |source| zeros[source as usize]);
            let recipe = self.parts.get(&part).cloned().unwrap_or_else(|| self.cheapest(&part));
            members.into_iter().zip(emitter.inline(&recipe.1, inputs)).for_each(|(at, output)| outputs[at] = output);
            weight += recipe.0;
            self.parts.insert(part, recipe);
        }
        (weight, Arc::new(Kernel { steps: emitter.steps, outputs }))
    }

    fn cheapest(&mut self, shape @ (zeros, limbs): &Shape) -> Recipe {
        if zeros.is_empty() {
            return (0.0, Arc::new(Kernel { steps: Vec::new(), outputs: vec![Imm(positions(&limbs[0], ONE))] }));
        }
        let pattern = |limb: &Contents| Pattern {
            bits: limb.iter().enumerate().filter_map(|(at, &code)| Some((at, self.place(code)?))).collect(),
            zeros: positions(limb, ZERO),
            ones: positions(limb, ONE),
        };
        let patterns: Vec<_> = limbs.iter().map(pattern).collect();
        for Pattern { bits, .. } in &patterns {
            let terms = distinct(bits.iter().map(|&(at, (value, source))| (value, at.wrapping_sub(source))));
            self.work += 6 * bits.len() + 90 * terms.len();
        }
        self.work += 100;

        let (bits, least_uses) = (self.prices.bits, self.tuning.uses_worth_spreading);
        let has_twins = |&d: &usize| limbs.iter().all(|l| (0..bits).all(|at| l[at] == l[at ^ d] && l[at] != ANY));
        let twins = (0..bits.ilog2()).map(|i| 1 << i).find(has_twins);
        let mut kernels: Vec<_> = twins.map(|distance| self.by_copying(shape, distance)).into_iter().collect();
        let first_stages: [FirstStage; 8] = [
            &|_, _| (),
            &networks::shift_words,
            &networks::swap_moves,
            &networks::pack_and_swap,
            &networks::swap_bytes,
            &networks::turn_bytes,
            &networks::double,
            &|draft, patterns| networks::spread(draft, patterns, least_uses),
        ];
        for (number, first_stage) in first_stages.into_iter().enumerate() {
            let (mut draft, mut rest) = (Draft::new(&mut self.prices, zeros), patterns.clone());
            first_stage(&mut draft, &mut rest);
            if number == 0 || !draft.out.steps.is_empty() {
                let outputs = rest.iter().map(|pattern| draft.gather(pattern)).collect();
                kernels.push(Kernel::without_dead_code(draft.out.steps, outputs));
            }
        }
        lightest(
            kernels
                .into_iter()
                .map(|kernel| (self.prices.weight_with_copies(&kernel.steps, self.tuning), Arc::new(kernel))),
        )
    }

    /// Where each bit is wanted twice, this far apart: bring one of the two, and shift a copy into the gaps.
    fn by_copying(&mut self, (zeros, limbs): &Shape, distance: usize) -> Kernel {
        let halved =
            |limb: &Contents| (0..limb.len()).map(|at| if at & distance == 0 { limb[at] } else { ZERO }).collect();
        let (_, half) = self.cheapest(&(zeros.clone(), limbs.iter().map(halved).collect()));
        let mut emitter = Emitter::new(zeros.len());
        let mut outputs = emitter.inline(&half, 0..zeros.len() as Value);
        for output in &mut outputs {
            let half = output.value().expect("it has bits");
            let copy = emitter.shift(Kind::Shl, half, distance);
            *output = Limb(emitter.op(Kind::Or, half, Limb(copy)));
        }
        Kernel { steps: emitter.steps, outputs }
    }
}

/// A bit's home is the limb that computed it. Moves leave copies, and a recent one may be the better source.
#[derive(Default)]
pub struct Router {
    pub contents: Map<Value, Contents>,
    /// Each bit's home, and then its copies.
    places: Map<Bit, Vec<Place>>,
}

impl Router {
    pub fn define(&mut self, value: Value, limb: Contents, role: Role) {
        for (at, &bit) in limb.iter().enumerate().filter(|&(_, &bit)| bit > ONE && role != Role::Forgotten) {
            let places = self.places.entry(bit).or_default();
            if role == Role::Home {
                places.clear();
            }
            places.push((value, at));
        }
        self.contents.insert(value, limb);
    }

    /// A limb that needs no move.
    pub fn holder(&self, wanted: &[Bit]) -> Option<Operand> {
        let Some(witness) = wanted.iter().max().filter(|&&bit| bit > ONE) else {
            return Some(Imm(positions(wanted, ONE)));
        };
        let covers =
            |value: &Value| self.contents[value].iter().zip(wanted).all(|(held, &bit)| [ANY, *held].contains(&bit));
        self.places[witness].iter().map(|place| place.0).find(covers).map(Limb)
    }

    /// From the homes, or from the latest copies, or the ones before those.
    pub fn best(&self, recipes: &mut Recipes, wanted: &[Contents]) -> (Recipe, Vec<Value>) {
        let most = wanted.iter().flatten().filter(|&&bit| bit > ONE).map(|bit| self.places[bit].len()).max();
        let oldest = recipes.tuning.router_copies_tried.min(most.unwrap_or(1) - 1);
        let found = [usize::MAX].into_iter().chain(1..=oldest).map(|age| {
            let place = |bit| self.places.get(&bit).map(|places| places[places.len().saturating_sub(age)]);
            let found = recipes.find(wanted, place, |value| positions(&self.contents[&value], ZERO));
            (found.0 .0, found)
        });
        lightest(found).1
    }
}

/// What a limb is to the bits in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Home,
    Copy,
    Forgotten,
}
