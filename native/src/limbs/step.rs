//! Straight limb code. `compiler/ir/limbs/form.py` says what it means.

use super::collections::{map_for, Map, Set};

macro_rules! kinds {
    ($($name:ident)*) => {
        /// The kinds that are made or told apart here. The binding matches them to Python's by name.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Kind { $($name,)* Other(usize) }
        pub const NAMED_KINDS: &[Kind] = &[$(Kind::$name),*];
    };
}
kinds!(Copy Junk Xor And Or Add Sub Rotl Shl Shr Spread Point Advance SwapBytes RotlByte Extract Insert Invoke Macro
    Substitute Gather);

pub type Value = i32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    Limb(Value),
    Imm(u64),
}
pub use Operand::{Imm, Limb};

impl Operand {
    pub fn value(self) -> Option<Value> {
        match self {
            Limb(value) => Some(value),
            Imm(_) => None,
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    pub results: Vec<Option<Value>>,
    pub args: Vec<Operand>,
    pub amount: usize,
    pub offset: i64,
    pub size: usize,
    pub clean: bool,
    pub has_data: bool,
    /// Equal for equal cursors.
    pub cursor: Option<usize>,
    /// Equal for steps whose remaining fields are equal, but for their sites.
    pub rest: usize,
}

impl Step {
    /// With one result, not yet numbered.
    pub fn new(kind: Kind, args: &[Operand], amount: usize) -> Self {
        let (results, args) = (vec![Some(0)], args.to_vec());
        Step { kind, results, args, amount, offset: 0, size: 0, clean: true, has_data: false, cursor: None, rest: 0 }
    }

    pub fn reads(&self) -> impl Iterator<Item = Value> + '_ {
        self.args.iter().filter_map(|arg| arg.value())
    }

    pub fn writes(&self) -> impl Iterator<Item = Value> + '_ {
        self.results.iter().flatten().copied()
    }

    /// Without the numbers of its limbs or the offset of its access, and with `constant` of each immediate.
    pub fn shape(&self, constant: impl Fn(u64) -> Operand) -> Step {
        let args = self.args.iter().map(|&arg| if let Imm(value) = arg { constant(value) } else { Limb(0) }).collect();
        let results = self.results.iter().map(|result| result.map(|_| 0)).collect();
        Step { args, results, offset: if self.cursor.is_some() { 0 } else { self.offset }, ..*self }
    }
}

/// Steps whose inputs are numbered from 0.
pub struct Kernel {
    pub steps: Vec<Step>,
    pub outputs: Vec<Operand>,
}

impl Kernel {
    /// Of steps that have no effects.
    pub fn without_dead_code(mut steps: Vec<Step>, outputs: Vec<Operand>) -> Self {
        let mut live: Set<_> = outputs.iter().filter_map(|output| output.value()).collect();
        for step in steps.iter_mut().rev() {
            step.results.iter_mut().for_each(|result| *result = result.filter(|value| live.contains(value)));
            if step.writes().next().is_some() {
                live.extend(step.reads());
            }
        }
        steps.retain(|step| step.writes().next().is_some());
        Kernel { steps, outputs }
    }
}

pub struct Emitter {
    pub steps: Vec<Step>,
    pub next: Value,
}

impl Emitter {
    pub fn new(first: usize) -> Self {
        Emitter { steps: Vec::new(), next: first as Value }
    }

    pub fn fresh(&mut self) -> Value {
        self.next += 1;
        self.next - 1
    }

    pub fn add(&mut self, mut step: Step) -> Value {
        step.results[0] = Some(self.fresh());
        self.steps.push(step);
        self.next - 1
    }

    pub fn op(&mut self, kind: Kind, a: Value, b: Operand) -> Value {
        self.add(Step::new(kind, &[Limb(a), b], 0))
    }

    pub fn shift(&mut self, kind: Kind, a: Value, amount: usize) -> Value {
        self.add(Step::new(kind, &[Limb(a)], amount))
    }

    /// Join a value to the XOR or OR so far, if there is one.
    pub fn join(&mut self, kind: Kind, total: Option<Value>, value: Value) -> Option<Value> {
        Some(total.map_or(value, |total| self.op(kind, total, Limb(value))))
    }

    pub fn inline(&mut self, kernel: &Kernel, inputs: impl IntoIterator<Item = Value>) -> Vec<Operand> {
        let mut names: Map<Value, Value> = (0..).zip(inputs).collect();
        let renamed = |operands: &[Operand], names: &Map<Value, Value>| -> Vec<Operand> {
            operands.iter().map(|&each| each.value().map_or(each, |value| Limb(names[&value]))).collect()
        };
        for step in &kernel.steps {
            let args = renamed(&step.args, &names);
            names.extend(step.writes().map(|old| (old, self.fresh())));
            let results = step.results.iter().map(|result| result.map(|old| names[&old])).collect();
            self.steps.push(Step { args, results, ..*step });
        }
        renamed(&kernel.outputs, &names)
    }
}

/// Where each value of straight code is made and last read, and where each operand was mentioned before.
pub struct Uses {
    /// The step, and which of its results.
    pub definition: Map<Value, (i64, i64)>,
    /// Outputs are read after the last step.
    pub last: Map<Value, usize>,
}

/// How many steps back an operand was mentioned, and as what; or how far back a cursor was used, and how far it moved.
pub type Link = (usize, i64);

impl Uses {
    pub fn new(steps: &[Step], outputs: &[Operand]) -> Self {
        let (mut definition, mut last) = (map_for(steps.len()), map_for(steps.len()));
        for (i, step) in steps.iter().enumerate() {
            definition.extend((0..).zip(&step.results).filter_map(|(k, result)| Some(((*result)?, (i as i64, k)))));
            last.extend(step.reads().map(|value| (value, i)));
        }
        last.extend(outputs.iter().filter_map(|output| Some((output.value()?, steps.len()))));
        Uses { definition, last }
    }

    pub fn made_at(&self, operand: Operand) -> (i64, i64) {
        operand.value().and_then(|value| self.definition.get(&value).copied()).unwrap_or((-1, -1))
    }

    /// How many of its results are read.
    pub fn born(&self, step: &Step) -> i64 {
        step.writes().filter(|value| self.last.contains_key(value)).count() as i64
    }

    /// The values that step `i` is the last to read.
    pub fn dying(&self, step: &Step, i: usize) -> Vec<Value> {
        let mut values: Vec<_> = step.reads().filter(|value| self.last[value] == i).collect();
        values.sort_unstable();
        values.dedup();
        values
    }
}

/// For each step, a link for each argument and then one for its cursor. What is new lies `new` steps before the first.
pub fn links(steps: &[Step], new: usize) -> Vec<Vec<Link>> {
    let (mut mentioned, mut accessed) = (map_for(steps.len()), Map::default());
    let of_step = |(i, step): (usize, &Step)| {
        let mut links = Vec::with_capacity(step.args.len() + 1);
        for (number, arg) in (0..).zip(&step.args) {
            let before = arg.value().map(|value| mentioned.insert(value, (i, number)).unwrap_or((0, 0)));
            links.push(before.map_or((0, number), |(at, role)| (i - at, role)));
        }
        mentioned.extend((0..).zip(&step.results).filter_map(|(k, result)| Some(((*result)?, (i, -1 - k)))));
        if let Some(cursor) = step.cursor {
            let (at, offset) = accessed.insert(cursor, (i, step.offset)).unwrap_or((0, 0));
            links.push((i - at, step.offset - offset));
        }
        links
    };
    (new..).zip(steps).map(of_step).collect()
}
