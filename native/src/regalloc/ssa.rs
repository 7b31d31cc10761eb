//! From selected instructions to SSA form. Afterwards there are no copies, and no value is written twice.
//!
//! A register that a region writes, and that matters outside it, gets a phi. The tests of a region run at its edges,
//! where no move can go, so each register that they touch has a phi too, and is worked on in place.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::collections::{distinct, present, units_in, Map, Mask, Set, NONE};
use super::input::{Control, IndexPairs, Instruction, Item, Machine, Selected};
use super::ir::{Half, Node, Op, Phi, Region, Values};
use super::op_info::{OpInfo, Role};

/// Fails, with a message, if no register suits some operand.
pub fn build(selected: &Selected, machine: Arc<Machine>) -> Result<(Vec<Node>, Values), String> {
    let (everything, widths) = (machine.everything, selected.widths.clone());
    let values = Values { machine, ..Values::default() };
    let mut ssa = SsaBuilder { values, current: vec![NONE; 2 * widths.len()], widths, ..SsaBuilder::default() };
    ssa.find_escapes(&selected.body, &mut selected.departures.iter().map(|pair| pair.0).collect());
    let (arriving, pins) = ssa.pinned(&selected.arrivals)?;
    let defs = arriving.into_iter().map(|half| ssa.define(half)).collect();
    let mut body = vec![Node::Op(Op::new(OpInfo::pseudo(Role::Silent, everything, pins, vec![]), defs, vec![], None))];
    body.extend(ssa.block(&selected.body)?);
    let (departing, pins) = ssa.pinned(&selected.departures)?;
    let uses = ssa.read(departing, &mut body);
    body.push(Node::Op(Op::new(OpInfo::pseudo(Role::Silent, everything, vec![], pins), vec![], uses, None)));
    ssa.propagate_needs();
    ssa.close(&mut body);
    Ok((body, ssa.values))
}

/// An instruction's defs or uses, in the order of its `OpInfo`.
fn operand_halves(registers: &[usize], pairs: &IndexPairs) -> Vec<Half> {
    registers.iter().map(|register| 2 * register).chain(pairs.iter().map(|pair| 2 * registers[pair.0] + 1)).collect()
}

#[derive(Default)]
struct SsaBuilder {
    values: Values,
    widths: Vec<usize>,
    infos: Map<usize, Arc<OpInfo>>,
    /// Each half's present value.
    current: Vec<usize>,
    needed: Set<usize>,
    /// The values that flow into a phi's variable or result.
    flows: Map<usize, Vec<usize>>,
    /// By region, the registers that its arms write, and those of them that are read after it.
    writes: Map<usize, (Set<usize>, Set<usize>)>,
}

impl SsaBuilder {
    /// Returns the registers that the block writes.
    fn find_escapes(&mut self, block: &[Item], read_later: &mut Set<usize>) -> Set<usize> {
        let mut all = Set::default();
        for item in block.iter().rev() {
            match item {
                Item::Instruction(instruction) => {
                    read_later.extend(&instruction.uses);
                    all.extend(&instruction.defs);
                }
                Item::Control(control) => {
                    read_later.extend(control.tests().flat_map(|test| &test.uses));
                    let read_after = read_later.clone();
                    read_later.extend(control.carried.iter().flat_map(|registers| &registers[1..3]));
                    let written: Set<_> =
                        control.arms.iter().rev().flat_map(|arm| self.find_escapes(arm, read_later)).collect();
                    all.extend(written.iter().chain(control.tests().flat_map(|test| &test.defs)));
                    let escaping = &written & &read_after;
                    self.writes.insert(control.id, (written, escaping));
                }
            }
        }
        all
    }

    fn pinned(&self, units: &IndexPairs) -> Result<(Vec<Half>, Vec<Mask>), String> {
        let halves = |&(register, unit): &(usize, usize)| {
            (0..self.widths[register]).map(move |high| (2 * register + high, (1 as Mask) << (unit + high)))
        };
        match units.iter().flat_map(halves).find(|half| half.1 & self.values.machine.everything == 0) {
            Some(_) => Err("an argument or a result has no allocatable register".into()),
            None => Ok(units.iter().flat_map(halves).unzip()),
        }
    }

    /// The instruction as an operation on halves.
    fn operation(&mut self, instruction: &Arc<Instruction>) -> Result<Op, String> {
        let (opcode, everything) = (&instruction.opcode, self.values.machine.everything);
        let info = self.infos.entry(opcode.id).or_insert_with(|| OpInfo::of(opcode, everything)).clone();
        if info.defs.contains(&0) || info.uses.contains(&0) {
            return Err(format!("an operand of `{}` has no allocatable register", opcode.syntax));
        }
        let defs = operand_halves(&instruction.defs, &info.def_pairs);
        let uses = operand_halves(&instruction.uses, &info.use_pairs);
        Ok(Op::new(info, defs, uses, Some(instruction.clone())))
    }

    fn define(&mut self, half: Half) -> usize {
        self.current[half] = self.values.fresh(half);
        self.current[half]
    }

    /// Each undefined operand gets a value of its own, so that junk is never kept or copied.
    fn read(&mut self, mut operands: Vec<Half>, body: &mut Vec<Node>) -> Vec<usize> {
        for operand in &mut operands {
            *operand = self.current[*operand];
            if *operand == NONE {
                *operand = self.values.fresh(NONE);
                body.push(Node::Op(Op::pseudo(Role::Silent, &self.values.machine, &[*operand], &[])));
            }
            self.needed.insert(*operand);
        }
        operands
    }

    fn block(&mut self, block: &[Item]) -> Result<Vec<Node>, String> {
        let mut body = Vec::with_capacity(block.len());
        for item in block {
            match item {
                Item::Control(control) => body.push(Node::Region(self.region(control)?)),
                Item::Instruction(copy) if copy.opcode.is_copy => {
                    self.current.copy_within(2 * copy.uses[0]..2 * copy.uses[0] + 2, 2 * copy.defs[0]);
                }
                Item::Instruction(junk) if junk.opcode.is_undefined => self.current[2 * junk.defs[0]..][..2].fill(NONE),
                Item::Instruction(instruction) => {
                    let mut op = self.operation(instruction)?;
                    op.uses = self.read(op.uses, &mut body);
                    op.defs.iter_mut().for_each(|def| *def = self.define(*def));
                    if instruction.opcode.is_constant {
                        self.values.constants.extend(op.defs.iter().map(|&value| (value, op.clone())));
                    }
                    body.push(Node::Op(op));
                }
            }
        }
        Ok(body)
    }

    fn region(&mut self, control: &Arc<Control>) -> Result<Region, String> {
        let (first_value, arm_count) = (self.values.halves.len(), control.arms.len());
        let (written, escaping) = self.writes.remove(&control.id).unwrap_or_default();
        let changing: BTreeSet<usize> = (written.iter().chain(control.tests().flat_map(|test| &test.defs)).copied())
            .filter(|register| escaping.contains(register) || self.current[2 * register] != NONE)
            .filter(|&register| control.carried.iter().all(|carried| carried[0] != register))
            .collect();
        let routes: Vec<[Half; 4]> = (control.carried.iter().copied().chain(changing.iter().map(|&each| [each; 4])))
            .flat_map(|flow| (0..self.widths[flow[0]]).map(move |high| flow.map(|register| 2 * register + high)))
            .collect();
        let initials: Vec<usize> = routes.iter().map(|route| self.current[route[1]]).collect();
        let mut phis = Vec::new();
        for (&[half, ..], initial) in routes.iter().zip(initials) {
            phis.push(Phi { initial, changes: true, ..Phi::invariant(self.define(half), arm_count, half) });
        }
        let tests = control.tests().map(|test| self.test(test, &mut phis, arm_count)).collect::<Result<_, _>>()?;
        let mut arms = Vec::new();
        for (index, arm) in control.arms.iter().enumerate() {
            phis.iter().zip(&routes).for_each(|(phi, route)| self.current[route[0]] = phi.variables[0]);
            arms.push(self.block(arm)?);
            phis.iter_mut().zip(&routes).for_each(|(phi, route)| phi.nexts[index] = self.current[route[2]]);
            written.iter().for_each(|register| self.current[2 * register..][..2].fill(NONE));
        }
        for (phi, route) in phis.iter_mut().zip(&routes) {
            phi.result = self.define(route[3]);
            let (initial, nexts) = ([phi.initial], phi.nexts.iter().copied());
            let skipped = initial.into_iter().filter(|_| control.is_skippable());
            self.flows.insert(phi.result, present(nexts.clone().chain(skipped)));
            self.flows.insert(phi.variables[0], present(nexts.filter(|_| control.is_loop).chain(initial)));
        }
        let (control, (pressure, live_through, live_in, in_frame)) = (control.clone(), Default::default());
        Ok(Region { control, phis, arms, tests, first_value, pressure, live_through, live_in, in_frame })
    }

    /// Find or make a phi for each operand of one of a region's tests, and narrow it to what the test allows.
    fn test(&mut self, test: &Arc<Instruction>, phis: &mut Vec<Phi>, arms: usize) -> Result<Op, String> {
        let op = self.operation(test)?;
        for (&half, mask) in op.uses.iter().zip(&op.info.uses).chain(op.defs.iter().zip(&op.info.defs)) {
            let index = phis.iter().rposition(|phi| phi.half == half).unwrap_or_else(|| {
                phis.push(self.tested_phi(phis, half, arms));
                phis.len() - 1
            });
            let phi = &mut phis[index];
            phi.allowed = if phi.allowed == 0 { *mask } else { phi.allowed & mask };
            if phi.allowed == 0 {
                return Err(format!("no register suits all the tests that share one with `{}`", test.opcode.syntax));
            }
            self.needed.extend(present([phi.variables[0], phi.initial]));
        }
        for unit in units_in(op.info.clobbers) {
            if phis.iter().all(|phi| phi.half != NONE || phi.allowed != 1 << unit) {
                phis.push(Phi { allowed: 1 << unit, ..self.scratch_phi(NONE, arms) });
            }
        }
        Ok(op)
    }

    fn tested_phi(&mut self, phis: &[Phi], half: Half, arms: usize) -> Phi {
        let initial = self.current[half];
        if initial == NONE {
            self.scratch_phi(half, arms)
        } else if phis.iter().any(|other| other.initial == initial && !other.changes) {
            // A second name for one value may be wanted in another class, so it gets a copy of its own.
            Phi { initial, result: NONE, changes: true, ..Phi::invariant(self.values.fresh(NONE), arms, half) }
        } else {
            Phi::invariant(initial, arms, half)
        }
    }

    fn scratch_phi(&mut self, half: Half, arms: usize) -> Phi {
        let variables = vec![self.values.fresh(NONE); arms];
        Phi { variables, changes: true, live_at_top: false, ..Phi::invariant(NONE, arms, half) }
    }

    /// A value is needed if some instruction reads it, directly or through phis.
    fn propagate_needs(&mut self) {
        let mut pending: Vec<usize> = self.flows.keys().copied().filter(|value| self.needed.contains(value)).collect();
        while let Some(value) = pending.pop() {
            pending.extend(self.flows.get(&value).into_iter().flatten().filter(|&&input| self.needed.insert(input)));
        }
    }

    /// Drop the phis that nothing needs, and add one for each value that a region reads from outside.
    fn close(&self, body: &mut [Node]) {
        for node in body {
            let Node::Region(region) = node else { continue };
            for phi in region.phis.iter_mut().filter(|phi| phi.changes) {
                phi.live_at_top &= self.needed.contains(&phi.variables[0]);
                let is_read_after = self.needed.contains(&phi.result);
                if !is_read_after {
                    phi.result = NONE;
                }
                if !(phi.live_at_top || (is_read_after && region.control.is_skippable())) {
                    phi.initial = NONE;
                }
                if !(is_read_after || (phi.live_at_top && region.control.is_loop)) {
                    phi.nexts.fill(NONE);
                }
            }
            region.phis.retain(|phi| phi.live_at_top || phi.allowed != 0 || phi.result != NONE);
            region.arms.iter_mut().for_each(|arm| self.close(arm));
            let nexts = region.phis.iter().flat_map(|phi| phi.nexts.iter().copied());
            let read = nexts.chain(region.arms.iter().flatten().flat_map(Node::inputs));
            let mut outer = distinct(read.filter(|&value| value < region.first_value));
            outer.retain(|&value| region.phis.iter().all(|phi| phi.changes || phi.initial != value));
            outer.sort_unstable();
            let invariant = |&value: &usize| Phi::invariant(value, region.arms.len(), self.values.halves[value]);
            region.phis.extend(outer.iter().map(invariant));
        }
    }
}
