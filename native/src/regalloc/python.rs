//! The allocator's binding: selected code in, placed code out. `compiler/_native.pyi` gives its types.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::collections::{mask_of, ListMap, Map, Mask, NONE};
use super::input::{Class, Control, IndexPairs, Instruction, Item, Machine, Opcode, Selected, Tuning};
use super::parallel_moves::{fuse_pairs, sequentialise, SerialMove};
use super::placed::{Location, Move, Placed, Step};
use super::{coalescing, work, Attempt, SsaFunction};

type Object<'py> = Bound<'py, PyAny>;
type Fold<'py> = (bool, Option<usize>, Object<'py>);

/// Leaves room in a mask for a unit's neighbours.
const MOST_UNITS: usize = 60;

fn units(units: Vec<usize>) -> PyResult<Mask> {
    match units.iter().all(|&unit| unit < MOST_UNITS) {
        true => Ok(mask_of(units)),
        false => Err(PyValueError::new_err(format!("registers must be numbered below {MOST_UNITS}"))),
    }
}

fn field<'py, T: FromPyObject<'py>>(object: &Object<'py>, name: &str) -> PyResult<T> {
    object.getattr(name)?.extract()
}

fn each<'py, T>(objects: &Object<'py>, mut read: impl FnMut(Object<'py>) -> PyResult<T>) -> PyResult<Vec<T>> {
    objects.try_iter()?.map(|object| read(object?)).collect()
}

#[derive(Default)]
struct Reader<'py> {
    /// Gives the machine's view of an opcode: its preference, its ascending operands and its folded forms.
    describe: Option<Object<'py>>,
    /// By id.
    objects: Vec<Py<PyAny>>,
    /// By the address of one of the objects.
    opcodes: Map<usize, Arc<Opcode>>,
    widths: Map<usize, usize>,
}

impl<'py> Reader<'py> {
    fn keep(&mut self, object: &Object) -> usize {
        self.objects.push(object.clone().unbind());
        self.objects.len() - 1
    }

    fn opcode(&mut self, object: &Object<'py>, may_fold: bool) -> PyResult<Arc<Opcode>> {
        if let Some(known) = self.opcodes.get(&(object.as_ptr() as usize)).filter(|_| may_fold) {
            return Ok(known.clone());
        }
        let class =
            |class: Object| Ok(Class { units: units(field(&class, "units")?)?, width: field(&class, "width")? });
        let mut opcode = Opcode {
            id: self.keep(object),
            syntax: field(object, "syntax")?,
            cycles: field(object, "cycles")?,
            defs: each(&object.getattr("defs")?, class)?,
            uses: each(&object.getattr("uses")?, class)?,
            ties: field(object, "ties")?,
            clobbers: units(field(object, "clobbers")?)?,
            commutes: field(object, "commutes")?,
            early: field(object, "early")?,
            is_copy: field(object, "is_copy")?,
            is_constant: field(object, "is_constant")?,
            is_undefined: field(object, "is_undefined")?,
            ..Opcode::default()
        };
        if let Some(describe) = self.describe.as_ref().filter(|_| !opcode.is_copy && !opcode.is_undefined) {
            let (preference, folds): (Option<(Vec<usize>, IndexPairs)>, Vec<Fold>);
            (preference, opcode.ascending, folds) = describe.call1((object, may_fold))?.extract()?;
            opcode.preference = preference.map(|(liked, ties)| units(liked).map(|mask| (mask, ties))).transpose()?;
            for (result, operand, folded) in folds {
                opcode.folds.push((result, operand, self.opcode(&folded, false)?));
            }
        }
        let opcode = Arc::new(opcode);
        self.opcodes.extend(may_fold.then(|| (object.as_ptr() as usize, opcode.clone())));
        Ok(opcode)
    }

    fn instruction(&mut self, object: Object<'py>) -> PyResult<Arc<Instruction>> {
        let fields = object.downcast::<PyTuple>()?;
        let registers =
            |at| fields.get_item(at)?.downcast::<PyTuple>()?.iter().map(|each| each.extract()).collect::<PyResult<_>>();
        let (opcode, defs, uses) = (self.opcode(&fields.get_item(0)?, true)?, registers(1)?, registers(2)?);
        Ok(Arc::new(Instruction { id: self.keep(&object), opcode, defs, uses }))
    }

    fn item(&mut self, object: Object<'py>) -> PyResult<Item> {
        if object.is_instance_of::<PyTuple>() {
            return self.instruction(object).map(Item::Instruction);
        }
        let (id, is_loop) = (self.keep(&object), object.hasattr("repeat")?);
        let mut tests = |name| each(&object.getattr(name)?, |test| self.instruction(test));
        let (before, after) = if is_loop { (tests("enter")?, tests("repeat")?) } else { (tests("test")?, vec![]) };
        let mut arm = |name| each(&object.getattr(name)?, |item| self.item(item));
        let mut arms = if is_loop { vec![arm("body")?] } else { vec![arm("then")?, arm("otherwise")?] };
        arms.truncate(if arms.last().is_some_and(Vec::is_empty) { 1 } else { 2 });
        let (trips, carried) =
            if is_loop { (field::<i64>(&object, "trips")?.max(2), field(&object, "carried")?) } else { (1, vec![]) };
        Ok(Item::Control(Arc::new(Control { id, is_loop, trips, carried, before, after, arms })))
    }

    fn selected(&mut self, object: &Object<'py>) -> PyResult<Selected> {
        let pins = |name| field::<Bound<PyDict>>(object, name)?.items().extract();
        let widths = each(&object.getattr("classes")?, |class| match self.widths.get(&(class.as_ptr() as usize)) {
            Some(&width) => Ok(width),
            None => field(&class, "width").inspect(|&width| _ = self.widths.insert(class.as_ptr() as usize, width)),
        })?;
        let body = each(&object.getattr("body")?, |item| self.item(item))?;
        Ok(Selected { body, widths, arrivals: pins("arrivals")?, departures: pins("departures")? })
    }
}

/// The classes of placed code.
#[derive(FromPyObject)]
struct Forms<'py> {
    r#move: Object<'py>,
    swap: Object<'py>,
    half: Object<'py>,
    claim: Object<'py>,
    region: Object<'py>,
}

impl<'py> Forms<'py> {
    fn write(&self, steps: &[Step], objects: &[Py<PyAny>]) -> PyResult<Bound<'py, PyList>> {
        let (py, list) = (self.swap.py(), PyList::empty(self.swap.py()));
        // A named tuple's own constructor is a Python function, and several times as slow.
        let new = py.get_type::<PyTuple>().getattr("__new__")?;
        let source = |id: usize| objects[id].bind(py).downcast::<PyTuple>();
        for step in steps {
            list.append(match step {
                Step::Instruction(Placed { source: selected, defs, uses }) => {
                    let mut fields: Vec<Object> = source(selected.id)?.iter().collect();
                    (fields[1], fields[2]) = (PyTuple::new(py, defs)?.into_any(), PyTuple::new(py, uses)?.into_any());
                    new.call1((source(selected.id)?.get_type(), PyTuple::new(py, fields)?))?
                }
                Step::Move(Move { to, from, width, note: NONE }) => new.call1((&self.r#move, (to, from, "", width)))?,
                Step::Move(Move { to, from, width, note }) => {
                    new.call1((&self.r#move, (to, from, source(*note)?.getattr(pyo3::intern!(py, "note"))?, width)))?
                }
                Step::Swap(a, b) => self.swap.call1((a, b))?,
                Step::Region(region) => {
                    let claims = PyList::empty(py);
                    for &(location, half, changes, at_top, at_end) in &region.claims {
                        let half =
                            (half != NONE).then(|| new.call1((&self.half, (half / 2, half % 2 == 1)))).transpose()?;
                        claims.append(new.call1((&self.claim, (location, half, changes, at_top, at_end)))?)?;
                    }
                    let arms = region.arms.iter().map(|arm| self.write(arm, objects)).collect::<PyResult<Vec<_>>>()?;
                    let (before, after) = (self.write(&region.before, objects)?, self.write(&region.after, objects)?);
                    self.region.call1((&objects[region.id], before, arms, after, claims))?
                }
            })?;
        }
        Ok(list)
    }
}

#[pyclass(name = "SsaFunction", frozen)]
struct PySsaFunction(SsaFunction, Vec<Py<PyAny>>);

#[pymethods]
impl PySsaFunction {
    #[new]
    fn new<'py>(selected: &Object<'py>, machine: Machine, describe: Object<'py>) -> PyResult<Self> {
        units(machine.units.clone())?;
        let mut reader = Reader { describe: Some(describe), ..Reader::default() };
        let function = SsaFunction::new(&reader.selected(selected)?, machine).map_err(PyValueError::new_err)?;
        Ok(Self(function, reader.objects))
    }

    #[getter]
    fn work(&self) -> f64 {
        work(&self.0.body, self.0.pressure as f64)
    }

    fn attempt(&self, limit: usize) -> Option<PyAttempt> {
        let attempt = self.0.attempt(limit).ok()?;
        let (pressure, slot_count, live) = (attempt.pressure, attempt.slot_count, &attempt.planner.all.live);
        Some(PyAttempt { pressure, slot_count, positions: live.positions, operations: live.operations, attempt })
    }

    fn finish<'py>(
        &self,
        attempt: &PyAttempt,
        live_out: Mask,
        forms: Forms<'py>,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        attempt.attempt.finish(live_out).ok().map(|steps| forms.write(&steps, &self.1)).transpose()
    }
}

#[pyclass(name = "SpillAttempt")]
struct PyAttempt {
    attempt: Attempt,
    #[pyo3(get)]
    pressure: usize,
    #[pyo3(get)]
    slot_count: usize,
    #[pyo3(get)]
    positions: usize,
    #[pyo3(get)]
    operations: i64,
}

#[pymethods]
impl PyAttempt {
    #[getter]
    fn cost(&self) -> f64 {
        self.attempt.spilling_cost as f64 + (self.attempt.planner.least_cost as f64 + self.regret())
    }

    #[getter]
    fn regret(&self) -> f64 {
        self.attempt.planner.regret
    }

    #[getter]
    fn is_done(&self) -> bool {
        self.attempt.planner.is_done()
    }

    fn improve(&mut self) {
        self.attempt.planner.improve();
    }
}

/// A parallel move and then a basic block, both on physical units, with as few moves as coalescing and fusing leave.
#[pyfunction]
fn coalesce_moves<'py>(
    sources: IndexPairs,
    block: &Object<'py>,
    live_out: Mask,
    tuning: Tuning,
    forms: Forms<'py>,
) -> PyResult<Bound<'py, PyList>> {
    let (mut reader, location) = (Reader::default(), |unit: usize| unit as Location);
    let moves = sequentialise(ListMap(sources), &[], true).into_iter().map(|step| match step {
        SerialMove::Move(to, from) => Step::Move(Move { to: location(to), from: location(from), width: 1, note: NONE }),
        SerialMove::Swap(a, b) => Step::Swap(location(a), location(b)),
    });
    let block = each(block, |object| {
        if object.is_instance(&forms.r#move)? {
            let (to, from, _, width): (_, _, Object, _) = object.extract()?;
            return Ok(Step::Move(Move { to, from, width, note: NONE }));
        }
        let source = reader.instruction(object)?;
        let [defs, uses] = [&source.defs, &source.uses].map(|units| units.iter().copied().map(location).collect());
        Ok(Step::Instruction(Placed { source, defs, uses }))
    })?;
    let steps = coalescing::coalesce(moves.chain(block).collect(), live_out, tuning.coalescing_reach);
    forms.write(&fuse_pairs(steps, tuning.move_fusing_reach), &reader.objects)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PySsaFunction>()?;
    module.add_class::<PyAttempt>()?;
    module.add_function(wrap_pyfunction!(coalesce_moves, module)?)
}
