//! Building one limb out of bits of others, by shifts, masks and insertions.

use super::collections::{grouped, lightest, Map};
use super::prices::Prices;
use super::step::{Emitter, Imm, Kind, Limb, Operand, Step, Value};

/// A limb, and a position in it.
pub type Place = (Value, usize);

/// What a limb must hold. Positions that it does not mention may hold anything.
#[derive(Clone)]
pub struct Pattern {
    /// A position, and where its bit is now.
    pub bits: Vec<(usize, Place)>,
    pub zeros: u64,
    pub ones: u64,
}

/// Stands for an operand in a step that is only priced.
const SOME_LIMB: Operand = Limb(-1);

pub fn low_ones(count: usize) -> u64 {
    ((1u128 << count) - 1) as u64
}

pub fn mask_of(positions: impl IntoIterator<Item = usize>) -> u64 {
    positions.into_iter().fold(0, |mask, at| mask | 1 << at)
}

/// A short program on trial. It does no move twice, and knows which bits of its values are zero.
pub struct Draft<'a> {
    pub out: Emitter,
    pub prices: &'a mut Prices,
    pub bits: usize,
    pub ones: u64,
    pub zeros: Map<Value, u64>,
    done: Map<Step, Value>,
}

impl<'a> Draft<'a> {
    pub fn new(prices: &'a mut Prices, zeros: &[u64]) -> Self {
        let (bits, out, zeros) = (prices.bits, Emitter::new(zeros.len()), (0..).zip(zeros.to_vec()).collect());
        Draft { out, prices, bits, ones: low_ones(bits), zeros, done: Map::default() }
    }

    pub fn once(&mut self, step: Step) -> Value {
        *self.done.entry(step).or_insert_with_key(|step| self.out.add(step.clone()))
    }

    fn weight(&mut self, step: &Step) -> f64 {
        if self.done.contains_key(step) {
            return 0.0;
        }
        self.prices.weight(step)
    }

    /// How far left a bit turns on its way.
    pub fn turn(&self, from: usize, to: usize) -> usize {
        (to + self.bits - from) % self.bits
    }

    /// Bring the bits that a left rotation by `turn` would put under `mask` there, with zeros under `quiet`.
    pub fn bring(&mut self, value: Value, turn: usize, mask: u64, quiet: u64) -> Value {
        let (_, (shift, keep)) = self.plan(value, turn, mask, quiet);
        let moved = shift.map_or(value, |shift| self.once(shift));
        keep.map_or(moved, |keep| self.once(Step::new(Kind::And, &[Limb(moved), keep], 0)))
    }

    fn plan(&mut self, value: Value, turn: usize, mask: u64, quiet: u64) -> (f64, (Option<Step>, Option<Operand>)) {
        let masks = [Imm(mask), Imm(self.ones & !quiet)];
        let (masking, keep) = lightest(masks.map(|m| (self.weight(&Step::new(Kind::And, &[SOME_LIMB, m], 0)), m)));
        lightest(self.shifts(value, turn, mask).into_iter().map(|(shift, noisy)| {
            let weight = shift.as_ref().map_or(0.0, |shift| self.weight(shift));
            match noisy & quiet {
                0 => (weight, (shift, None)),
                _ => (weight + masking, (shift, Some(keep))),
            }
        }))
    }

    /// Each way to do a move's shift, and the positions that may then be set.
    fn shifts(&self, value: Value, turn: usize, mask: u64) -> Vec<(Option<Step>, u64)> {
        let (noisy, low, back) = (self.ones & !self.zeros.get(&value).unwrap_or(&0), low_ones(turn), self.bits - turn);
        if turn == 0 {
            return vec![(None, noisy)];
        }
        let step = |kind, amount, clean, size| Some(Step { clean, size, ..Step::new(kind, &[Limb(value)], amount) });
        let mut ways = vec![(step(Kind::Rotl, turn, true, 0), noisy << turn | noisy >> back)];
        if mask & low == 0 {
            ways.push((step(Kind::Shl, turn, true, 0), noisy << turn));
            ways.push((step(Kind::Shl, turn, false, 0), noisy << turn | low));
        }
        if mask & !low == 0 {
            ways.push((step(Kind::Shr, back, true, 0), noisy >> back));
            ways.push((step(Kind::Shr, back, false, 0), noisy >> back | !low));
            if self.prices.has(Kind::Extract) {
                let size = (u64::BITS - mask.leading_zeros()) as usize;
                ways.push((step(Kind::Extract, back, true, size), noisy >> back & low_ones(size)));
            }
        }
        ways
    }

    /// Bits that move alike form a term. Each term is masked and ORed in, or inserted, whichever is cheaper.
    pub fn gather(&mut self, pattern: &Pattern) -> Operand {
        let alike = grouped(pattern.bits.iter().map(|&(at, (value, source))| ((value, self.turn(source, at)), at)));
        let terms: Vec<_> = alike.into_iter().map(|((value, turn), each)| (value, turn, mask_of(each))).collect();
        let mut matters = terms.iter().fold(pattern.zeros, |all, term| all | term.2);
        let joining = self.weight(&Step::new(Kind::Or, &[SOME_LIMB, SOME_LIMB], 0)) + self.prices.copy;
        let mut inserted = vec![None; terms.len()];
        if self.prices.has(Kind::Insert) {
            for (i, &(value, turn, mask)) in terms.iter().enumerate() {
                let weight = self.insertions(value, turn, mask).iter().fold(0.0, |sum, step| sum + self.weight(step));
                inserted[i] = (weight < self.plan(value, turn, mask, matters & !mask).0 + joining).then_some(weight);
            }
        }
        if let Some(weights) = inserted.iter().copied().collect::<Option<Vec<f64>>>() {
            // The first term needs neither joining, nor masking where the others will overwrite it.
            let losses = terms.iter().map(|&(value, turn, mask)| self.plan(value, turn, mask, pattern.zeros).0);
            let (loss, first) = lightest(losses.enumerate().map(|(i, moving)| (moving - weights[i], i)));
            inserted[first] = inserted[first].filter(|_| loss > 0.0);
        }
        let (inserted, moved): (Vec<_>, Vec<_>) = terms.into_iter().zip(inserted).partition(|term| term.1.is_some());
        matters = inserted.iter().fold(matters, |rest, (term, _)| rest & !term.2);
        let mut total = (matters == 0).then(|| self.out.add(Step::new(Kind::Junk, &[], 0)));
        for ((value, turn, mask), _) in moved {
            let term = self.bring(value, turn, mask, matters & !mask);
            total = self.out.join(Kind::Or, total, term);
        }
        let mut result = total.map_or(Imm(0), Limb);
        for ((value, turn, mask), _) in inserted {
            for step in self.insertions(value, turn, mask) {
                result = Limb(self.once(Step { args: vec![result, Limb(value)], ..step }));
            }
        }
        match pattern.ones {
            0 => result,
            ones => Limb(self.out.add(Step::new(Kind::Or, &[result, Imm(ones)], 0))),
        }
    }

    /// One for each field of the mask that does not wrap round the end of its source.
    fn insertions(&self, value: Value, turn: usize, mut mask: u64) -> Vec<Step> {
        let mut steps = Vec::new();
        while mask != 0 {
            let start = mask.trailing_zeros() as usize;
            let end = (start + 1..self.bits).find(|&at| mask >> at & 1 == 0 || at == turn).unwrap_or(self.bits);
            mask &= !low_ones(end);
            let insert = Step::new(Kind::Insert, &[SOME_LIMB, Limb(value)], self.turn(turn, start));
            steps.push(Step { offset: start as i64, size: end - start, ..insert });
        }
        steps
    }
}
