//! What steps cost on the target.

use super::collections::{Map, Set};
use super::step::{Imm, Kind, Limb, Step};
use super::Tuning;

/// Cycles and bytes.
pub type Price = (f64, f64);

pub struct Prices {
    pub bits: usize,
    pub cycles_per_byte: f64,
    /// The weight of a copy if operations overwrite an operand, and otherwise 0.
    pub copy: f64,
    pub optional_kinds: Vec<Kind>,
    pub ask: Box<dyn Fn(&Step) -> Price + Send + Sync>,
    pub known: Map<Step, Price>,
}

impl Prices {
    pub fn has(&self, kind: Kind) -> bool {
        self.optional_kinds.contains(&kind)
    }

    fn price(&mut self, step: &Step) -> Price {
        *self.known.entry(step.shape(Imm)).or_insert_with_key(&self.ask)
    }

    pub fn weight(&mut self, step: &Step) -> f64 {
        let (cycles, size) = self.price(step);
        cycles + self.cycles_per_byte * size
    }

    pub fn weight_with_copies(&mut self, steps: &[Step], tuning: Tuning) -> f64 {
        let mut prices: Vec<_> = steps.iter().map(|step| self.price(step)).collect();
        if self.copy != 0.0 {
            add_copies(steps.iter().zip(&mut prices), tuning);
        }
        let (cycles, size) = prices.iter().fold((0.0, 0.0), |total, price| (total.0 + price.0, total.1 + price.1));
        cycles + self.cycles_per_byte * size
    }
}

/// Charge a copy wherever a two-operand machine would overwrite what is read again.
pub fn add_copies<'a>(priced: impl DoubleEndedIterator<Item = (&'a Step, &'a mut Price)>, tuning: Tuning) {
    let (copy, mut read_later) = (tuning.copy_price, Set::default());
    for (step, price) in priced.rev() {
        if price.0 != 0.0 && !step.has_data && step.kind != Kind::Invoke {
            let copies = match step.kind {
                Kind::Xor | Kind::And | Kind::Or => step.reads().all(|value| read_later.contains(&Limb(value))).into(),
                _ => step.args.iter().take(step.results.len()).filter(|arg| read_later.contains(*arg)).count(),
            };
            *price = (price.0 + copies as f64 * copy.0, price.1 + copies as f64 * copy.1);
        }
        read_later.extend(step.reads().map(Limb));
    }
}
