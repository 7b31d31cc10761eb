//! Annealing the order of the cells in each layer of S-boxes, so that the steps between the layers are few.

use crate::random::Random;

/// Bits that go from the cells of one layer to those of another: how many such there are, the two layers, whether
/// they are looked up, and each source with its destination.
pub type Flow = (f64, usize, usize, bool, Vec<(usize, usize)>);
/// The position of each cell.
pub type Order = Vec<usize>;

const HOT: f64 = 0.9;
const COOLINGS: usize = 3;

pub struct Prices {
    /// Of rotating a limb by each number of cells; as many as a limb has.
    pub turns: Vec<f64>,
    /// Of masking a term and joining it to the others.
    pub term: f64,
    pub lookup: f64,
    pub cells_in_an_index: usize,
}

pub struct Annealer<'a> {
    flows: &'a [Flow],
    prices: Prices,
    /// When each term was last met.
    seen: Vec<u32>,
    turn: u32,
}

impl<'a> Annealer<'a> {
    pub fn new(flows: &'a [Flow], prices: Prices, cells: usize) -> Self {
        let limbs = cells.div_ceil(prices.turns.len());
        Self { flows, seen: vec![0; limbs * limbs * prices.turns.len()], prices, turn: 0 }
    }

    pub fn cost(&mut self, orders: &[Order]) -> f64 {
        let Prices { ref turns, term, lookup, cells_in_an_index } = self.prices;
        let (width, mut total) = (turns.len(), 0.0);
        let (shift, limbs) = (width.ilog2(), orders[0].len().div_ceil(width));
        for (times, source, destination, is_lookup, moves) in self.flows {
            let (sources, destinations, mut cost, mut terms) = (&orders[*source], &orders[*destination], 0.0, 0);
            self.turn += 1;
            for &(from, to) in moves {
                let (from, to) = (sources[from], destinations[to]);
                let turn = to.wrapping_sub(from) & (width - 1);
                let (key, price) = match is_lookup {
                    true => (from / cells_in_an_index, lookup),
                    false => (from >> shift << shift | turn, term + turns[turn]),
                };
                if std::mem::replace(&mut self.seen[key * limbs + (to >> shift)], self.turn) != self.turn {
                    cost += price;
                    terms += 1;
                }
            }
            // A limb that moves whole needs no mask.
            let is_whole = !is_lookup && terms * width == moves.len();
            total += times * (cost - if is_whole { term * terms as f64 / 2.0 } else { 0.0 });
        }
        total
    }

    /// Two positions trade places in every layer, in every other, or in one. The first two keep a drift as it is.
    pub fn anneal(&mut self, mut orders: Vec<Order>, steps: usize) -> (f64, Vec<Order>) {
        let (mut random, mut cost) = (Random::new(0), self.cost(&orders));
        let unit = self.prices.term * self.flows.iter().map(|flow| flow.0).sum::<f64>() / self.flows.len() as f64;
        let (cells, layers, mut best) = (orders[0].len(), orders.len(), (cost, orders.clone()));
        for step in (0..COOLINGS).flat_map(|_| (1..=steps / COOLINGS).rev()) {
            let (a, b, stride) = (random.below(cells), random.below(cells), random.pick(&[1, 2, layers]).min(layers));
            let first = random.below(stride);
            let trade = |orders: &mut [Order]| {
                for position in orders.iter_mut().skip(first).step_by(stride).flatten() {
                    *position ^= (a ^ b) * usize::from(*position == a || *position == b);
                }
            };
            trade(&mut orders);
            let (trial, temperature) = (self.cost(&orders), HOT * unit * (step * COOLINGS) as f64 / steps as f64);
            if trial <= cost || random.boltzmann((trial - cost) / temperature) {
                cost = trial;
                if cost < best.0 - 1e-9 {
                    best = (cost, orders.clone());
                }
            } else {
                trade(&mut orders);
            }
        }
        best
    }
}
