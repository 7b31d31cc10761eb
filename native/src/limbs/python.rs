//! Limb code to and from Python. `compiler/_native.pyi` gives the types.

use std::panic::{catch_unwind, resume_unwind, AssertUnwindSafe};
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyInt, PyList, PyTuple};
use pyo3::{intern, IntoPyObjectExt, PyTraverseError, PyVisit};

use super::collections::{distinct, Map};
use super::common::{self, Stretch, Text};
use super::linear::{synthesise, Field, Polynomial};
use super::periods::{Finder, Source};
use super::prices::{add_copies, Price, Prices};
use super::router::{self, Contents, Role, ANY, ONE};
use super::step::{Emitter, Imm, Kind, Limb, Operand, Step, Value, NAMED_KINDS};
use super::{hoisting, repeats, Tuning};

type Any<'py> = Bound<'py, PyAny>;

/// The first fields of Python's `Step`. Its last is the site, and those between are only compared.
const FIELDS: [&str; 9] = ["kind", "results", "args", "amount", "offset", "size", "clean", "cursor", "data"];

/// What is needed of `compiler/ir/limbs/form.py` and `compiler/tuning.py`.
struct Form {
    step: Py<PyAny>,
    imm: Py<PyAny>,
    /// `tuple.__new__`, which is several times as fast as a named tuple's own constructor.
    new: Py<PyAny>,
    /// A step of each kind, with every other field at its default.
    blanks: Map<Kind, Py<PyTuple>>,
    kinds: Map<usize, Kind>,
    data_field: usize,
    tuning: Tuning,
}

fn form(py: Python<'_>) -> PyResult<&Form> {
    static FORM: PyOnceLock<Form> = PyOnceLock::new();
    FORM.get_or_try_init(py, || {
        let module = py.import("lwcc.compiler.ir.limbs.form")?;
        let (step, mut blanks, mut kinds) = (module.getattr("Step")?, Map::default(), Map::default());
        let fields: Vec<String> = step.getattr("_fields")?.extract()?;
        assert_eq!(fields[..8], FIELDS[..8]);
        for member in module.getattr("Kind")?.try_iter()? {
            let member = member?;
            let (name, number) = (member.getattr("name")?.extract::<String>()?.replace('_', ""), member.extract()?);
            let named = NAMED_KINDS.iter().find(|kind| name.eq_ignore_ascii_case(&format!("{kind:?}")));
            kinds.insert(number, named.copied().unwrap_or(Kind::Other(number)));
            blanks.insert(kinds[&number], step.call1((member,))?.extract()?);
        }
        Ok(Form {
            imm: module.getattr("Imm")?.unbind(),
            new: py.get_type::<PyTuple>().getattr("__new__")?.unbind(),
            data_field: fields.iter().position(|name| name == FIELDS[8]).expect("a step has data"),
            tuning: py.import("lwcc.compiler.tuning")?.extract()?,
            step: step.unbind(),
            blanks,
            kinds,
        })
    })
}

impl FromPyObject<'_> for Operand {
    fn extract_bound(operand: &Any) -> PyResult<Self> {
        if operand.is_instance_of::<PyInt>() {
            return operand.extract().map(Limb);
        }
        operand.get_item(0)?.extract().map(Imm)
    }
}

impl<'py> IntoPyObject<'py> for Operand {
    type Target = PyAny;
    type Output = Any<'py>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Any<'py>> {
        match self {
            Limb(value) => value.into_bound_py_any(py),
            Imm(value) => form(py)?.new.bind(py).call1((&form(py)?.imm, (value,))),
        }
    }
}

fn write_step<'py>(py: Python<'py>, step: &Step, site: Option<&Any<'py>>) -> PyResult<Any<'py>> {
    let form = form(py)?;
    let mut fields: Vec<_> = form.blanks[&step.kind].bind(py).iter().collect();
    let (results, args) = (PyTuple::new(py, &step.results)?, PyTuple::new(py, step.args.iter().copied())?);
    fields.splice(1..7, (results, args, step.amount, step.offset, step.size, step.clean).into_pyobject(py)?);
    fields.splice(fields.len() - usize::from(site.is_some()).., site.cloned());
    form.new.bind(py).call1((&form.step, PyTuple::new(py, fields)?))
}

type Written<'py> = (Bound<'py, PyTuple>, Bound<'py, PyTuple>);

fn write_code<'py>(py: Python<'py>, steps: &[Step], outputs: Vec<Operand>) -> PyResult<Written<'py>> {
    let steps = steps.iter().map(|step| write_step(py, step, None)).collect::<PyResult<Vec<_>>>()?;
    Ok((PyTuple::new(py, steps)?, PyTuple::new(py, outputs)?))
}

/// Numbers the Python objects in steps.
struct Reader<'py> {
    form: &'py Form,
    numbers: Bound<'py, PyDict>,
    objects: Vec<Any<'py>>,
}

impl<'py> Reader<'py> {
    fn new(py: Python<'py>) -> PyResult<Self> {
        let mut reader = Reader { form: form(py)?, numbers: PyDict::new(py), objects: Vec::new() };
        let blank = reader.form.blanks[&Kind::Copy].bind(py);
        reader.number(blank.get_slice(8, blank.len() - 1).into_any())?;
        Ok(reader)
    }

    fn number(&mut self, object: Any<'py>) -> PyResult<usize> {
        if let Some(number) = self.numbers.get_item(&object)? {
            return number.extract();
        }
        self.numbers.set_item(&object, self.objects.len())?;
        self.objects.push(object);
        Ok(self.objects.len() - 1)
    }

    fn step(&mut self, step: &Bound<'py, PyTuple>) -> PyResult<Step> {
        let (field, cursor) = (|at| step.get_borrowed_item(at), step.get_item(7)?);
        let defaults = self.objects[0].downcast::<PyTuple>()?.iter_borrowed();
        let is_plain = defaults.zip(8..).all(|(default, at)| field(at).is_ok_and(|own| own.is(default)));
        Ok(Step {
            kind: self.form.kinds[&field(0)?.extract()?],
            results: items(&*field(1)?)?,
            args: items(&*field(2)?)?,
            amount: field(3)?.extract()?,
            offset: field(4)?.extract()?,
            size: field(5)?.extract()?,
            clean: field(6)?.is_truthy()?,
            has_data: !field(self.form.data_field)?.is_none(),
            cursor: if cursor.is_none() { None } else { Some(self.number(cursor)?) },
            rest: if is_plain { 0 } else { self.number(step.get_slice(8, step.len() - 1).into_any())? },
        })
    }

    fn steps(&mut self, steps: &Any<'py>) -> PyResult<Vec<Step>> {
        steps.try_iter()?.map(|step| self.step(step?.downcast()?)).collect()
    }
}

/// Of a tuple. This is faster than the conversion of any sequence.
fn items<'py, T: FromPyObject<'py>>(tuple: &Any<'py>) -> PyResult<Vec<T>> {
    let tuple = tuple.downcast::<PyTuple>()?.iter_borrowed();
    let mut items = Vec::with_capacity(tuple.len());
    for item in tuple {
        items.push(item.extract()?);
    }
    Ok(items)
}

fn layout(limbs: &Any) -> PyResult<Vec<Contents>> {
    limbs.try_iter()?.map(|limb| items(&limb?)).collect()
}

/// For a call back into Python: an exception unwinds, silently, to the nearest `catching`.
fn or_unwind<T>(result: PyResult<T>) -> T {
    result.unwrap_or_else(|error| resume_unwind(Box::new(error)))
}

fn catching<T>(search: impl FnOnce() -> T) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(search)).map_err(|cause| *cause.downcast().unwrap_or_else(|bug| resume_unwind(bug)))
}

#[pyclass]
struct Recipes {
    recipes: router::Recipes,
    prices: Arc<Py<PyAny>>,
    spend: Py<PyAny>,
}

impl Recipes {
    fn search<T>(&mut self, py: Python, search: impl FnOnce(&mut router::Recipes) -> T) -> PyResult<T> {
        let found = catching(|| search(&mut self.recipes))?;
        self.spend.call1(py, (std::mem::take(&mut self.recipes.work),))?;
        Ok(found)
    }
}

#[pymethods]
impl Recipes {
    #[new]
    fn new(py: Python, prices: Any, spend: Py<PyAny>) -> PyResult<Self> {
        let (form, shared) = (form(py)?, Arc::new(prices.clone().unbind()));
        let kinds = prices.getattr("optional_kinds")?.try_iter()?;
        let asked = shared.clone();
        let ask =
            move |py: Python, step: &Step| asked.call_method1(py, "price", (write_step(py, step, None)?,))?.extract(py);
        let prices = Prices {
            bits: prices.getattr("bits")?.extract()?,
            cycles_per_byte: prices.getattr("cycles_per_byte")?.extract()?,
            copy: prices.getattr("copy")?.extract()?,
            optional_kinds: kinds.map(|kind| Ok(form.kinds[&kind?.extract()?])).collect::<PyResult<_>>()?,
            ask: Box::new(move |step| or_unwind(Python::attach(|py| ask(py, step)))),
            known: Map::default(),
        };
        Ok(Recipes { recipes: router::Recipes::new(prices, form.tuning), prices: shared, spend })
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&*self.prices)
    }

    fn weight(&mut self, py: Python, held: Any, wanted: Any) -> PyResult<f64> {
        let (held, wanted) = (layout(&held)?, layout(&wanted)?);
        self.search(py, |recipes| recipes.between(&held, &wanted).0 .0)
    }

    fn route<'py>(&mut self, py: Python<'py>, held: Any, wanted: Any) -> PyResult<Written<'py>> {
        let (held, wanted) = (layout(&held)?, layout(&wanted)?);
        let ((_, kernel), inputs) = self.search(py, |recipes| recipes.between(&held, &wanted))?;
        let mut emitter = Emitter::new(held.len());
        let outputs = emitter.inline(&kernel, inputs);
        write_code(py, &emitter.steps, outputs)
    }

    fn linear<'py>(
        &mut self,
        py: Python<'py>,
        results: Vec<Polynomial>,
        sources: usize,
        field: Option<Field>,
    ) -> PyResult<(Written<'py>, f64)> {
        let (weight, kernel) = self.search(py, |recipes| synthesise(recipes, results, sources, field))?;
        Ok((write_code(py, &kernel.steps, kernel.outputs)?, weight))
    }
}

#[pyclass]
struct Router {
    router: router::Router,
    /// Of the limbs that moves make.
    role: Role,
    #[pyo3(get)]
    recipes: Py<Recipes>,
    emitter: Py<PyAny>,
    #[pyo3(get)]
    contents: Py<PyDict>,
    #[pyo3(get)]
    home: Py<PyDict>,
    #[pyo3(get)]
    homes: Py<PyList>,
}

impl Router {
    fn hold(&mut self, value: Value, limb: Any, contents: Contents, role: Role) -> PyResult<()> {
        let py = limb.py();
        self.contents.bind(py).set_item(value, &limb)?;
        if role == Role::Home {
            let number = value.into_pyobject(py)?;
            for (at, _) in contents.iter().enumerate().filter(|(_, &bit)| bit > ONE) {
                self.home.bind(py).set_item(limb.get_item(at)?, (&number, at))?;
            }
            self.homes.bind(py).append((number, limb))?;
        }
        self.router.define(value, contents, role);
        Ok(())
    }
}

#[pymethods]
impl Router {
    #[new]
    #[pyo3(signature = (recipes, emitter, latest_only=false, forgetful=false))]
    fn new(py: Python, recipes: Py<Recipes>, emitter: Py<PyAny>, latest_only: bool, forgetful: bool) -> Self {
        let role = match (latest_only, forgetful) {
            (true, _) => Role::Home,
            (_, true) => Role::Forgotten,
            _ => Role::Copy,
        };
        let (contents, home, homes) = (PyDict::new(py).unbind(), PyDict::new(py).unbind(), PyList::empty(py).unbind());
        Router { router: Default::default(), role, recipes, emitter, contents, home, homes }
    }

    fn define(&mut self, py: Python, operand: Operand, limb: Any) -> PyResult<()> {
        let value = match operand.value().filter(|value| !self.router.contents.contains_key(value)) {
            Some(value) => value,
            None => {
                let copy = form(py)?.blanks[&Kind::Copy].bind(py).get_item(0)?;
                self.emitter.call_method1(py, "op", (copy, operand))?.extract(py)?
            }
        };
        self.hold(value, limb.clone(), items(&limb)?, Role::Home)
    }

    fn define_all(&mut self, py: Python, operands: Vec<Operand>, layout: Vec<Any>) -> PyResult<()> {
        assert_eq!(operands.len(), layout.len());
        operands.into_iter().zip(layout).try_for_each(|(operand, limb)| self.define(py, operand, limb))
    }

    fn weight(&self, py: Python, wanted: Any) -> PyResult<f64> {
        let mut missing = layout(&wanted)?;
        missing.retain(|limb| self.router.holder(limb).is_none());
        if missing.is_empty() {
            return Ok(0.0);
        }
        self.recipes.borrow_mut(py).search(py, |recipes| self.router.best(recipes, &missing).0 .0)
    }

    fn fetch(&mut self, py: Python, wanted: Any) -> PyResult<Vec<Operand>> {
        let limbs = layout(&wanted)?;
        let held: Vec<_> = limbs.iter().map(|limb| self.router.holder(limb)).collect();
        let missing = distinct(limbs.iter().zip(&held).filter(|each| each.1.is_none()).map(|each| each.0.clone()));
        let mut moved = Map::default();
        if !missing.is_empty() {
            let (recipe, inputs) =
                self.recipes.borrow_mut(py).search(py, |recipes| self.router.best(recipes, &missing))?;
            let target = self.emitter.bind(py);
            let mut emitter = Emitter::new(target.getattr(intern!(py, "next_value"))?.extract()?);
            moved.extend(missing.into_iter().zip(emitter.inline(&recipe.1, inputs)));
            let (site, code) = (target.getattr(intern!(py, "site"))?, target.getattr(intern!(py, "items"))?);
            for step in &emitter.steps {
                code.downcast::<PyList>()?.append(write_step(py, step, Some(&site))?)?;
            }
            target.setattr(intern!(py, "next_value"), emitter.next)?;
        }
        let mut operands = Vec::new();
        for (number, (limb, held)) in limbs.into_iter().zip(held).enumerate() {
            operands.push(held.unwrap_or_else(|| moved[&limb]));
            if let Some(value) = operands[number].value().filter(|value| !self.router.contents.contains_key(value)) {
                self.hold(value, wanted.get_item(number)?, limb, self.role)?;
            }
        }
        Ok(operands)
    }
}

#[pyfunction]
fn following<'py>(
    leaders: Any<'py>,
    places: Bound<'py, PyDict>,
    limb_bits: usize,
) -> PyResult<Option<Bound<'py, PyTuple>>> {
    let (py, mut numbers, mut limbs) = (places.py(), Map::default(), Vec::new());
    for pair in leaders.try_iter()? {
        let (result, leader): (Any, Any) = pair?.extract()?;
        let Some(place) = places.get_item(leader)? else { return Ok(None) };
        let (value, at): (Value, usize) = place.extract()?;
        let number = super::collections::number(&mut numbers, value);
        limbs.resize_with(numbers.len(), || vec![None; limb_bits]);
        if limbs[number][at].replace(result).is_some() {
            return Ok(None);
        }
    }
    let vacant = ANY.into_bound_py_any(py)?;
    let limbs = limbs.iter().map(|limb| PyTuple::new(py, limb.iter().map(|bit| bit.as_ref().unwrap_or(&vacant))));
    PyTuple::new(py, limbs.collect::<PyResult<Vec<_>>>()?).map(Some)
}

#[pyfunction]
fn running_totals(py: Python, block: Vec<Any>, price: Any, overwrites: bool) -> PyResult<(Vec<f64>, Vec<f64>)> {
    let (mut reader, mut known) = (Reader::new(py)?, Map::<Step, Price>::default());
    let (mut steps, mut prices) = (Vec::new(), Vec::new());
    for item in block.iter().rev() {
        let step = item.downcast().ok().map(|step| reader.step(step)).transpose()?;
        let ask = || or_unwind(price.call1((item,)).and_then(|price| price.extract()));
        prices.push(catching(|| {
            step.as_ref().map_or_else(ask, |step| *known.entry(step.shape(Imm)).or_insert_with(ask))
        })?);
        steps.push(step);
    }
    if overwrites {
        add_copies(
            steps.iter().zip(&mut prices).filter_map(|(step, price)| Some((step.as_ref()?, price))).rev(),
            form(py)?.tuning,
        );
    }
    let (mut cycles, mut bytes) = (vec![0.0], vec![0.0]);
    for (i, price) in prices.into_iter().rev().enumerate() {
        cycles.push(cycles[i] + price.0);
        bytes.push(bytes[i] + price.1);
    }
    Ok((cycles, bytes))
}

#[pyfunction]
fn stretches(py: Python, signatures: Vec<usize>) -> PyResult<Vec<(usize, usize, usize)>> {
    Ok(repeats::stretches(&signatures, form(py)?.tuning.periods_per_scale))
}

#[pyfunction]
fn repetitions<'py>(
    steps: Any<'py>,
    outputs: Vec<Operand>,
    gaps: Vec<(usize, usize)>,
    lanes: bool,
) -> PyResult<(Vec<Any<'py>>, usize)> {
    let py = steps.py();
    let mut reader = Reader::new(py)?;
    let steps = reader.steps(&steps)?;
    let (mut finder, mut written) = (Finder::new(&steps, &outputs, reader.form.tuning), Vec::new());
    for found in finder.find(gaps, lanes) {
        let (sources, strides, mut queued) = (PyDict::new(py), PyDict::new(py), Vec::new());
        for (position, number, source) in found.arguments() {
            match source {
                Source::Computed(distance, result) => sources.set_item((position, number), (distance, result))?,
                Source::Queued => queued.push((position, number)),
                Source::Fixed => (),
            }
        }
        found.strides.iter().try_for_each(|&(cursor, stride)| strides.set_item(&reader.objects[cursor], stride))?;
        let queued = pyo3::types::PyFrozenSet::new(py, queued)?;
        let fields = (found.start, found.period, found.trips, sources, strides, queued, found.before, found.after);
        written.push(fields.into_bound_py_any(py)?);
    }
    Ok((written, finder.work))
}

/// A kernel's steps and outputs, the bytes before each step, and whether the site changes there.
type Described<'py> = (Any<'py>, Vec<Operand>, Vec<f64>, Vec<bool>);

#[pyfunction]
fn common_stretches(
    kernels: Vec<Described>,
    loops: Vec<Vec<(usize, usize, usize)>>,
    most_limbs: usize,
    most_work: usize,
    call_bytes: Any,
) -> PyResult<(Vec<Stretch>, usize)> {
    let (mut reader, mut numbers, mut texts) = (Reader::new(call_bytes.py())?, Map::default(), Vec::new());
    for (steps, outputs, bytes, is_seam) in kernels {
        texts.push(Text::new(reader.steps(&steps)?, &outputs, bytes, is_seam, &mut numbers));
    }
    let call_bytes =
        |results, arguments| or_unwind(call_bytes.call1((results, arguments)).and_then(|size| size.extract()));
    catching(|| common::common_stretches(&texts, &loops, most_limbs, most_work, call_bytes, reader.form.tuning))
}

#[pyfunction]
fn hoisted_order(steps: Any, outputs: Vec<Operand>, is_move: Vec<bool>) -> PyResult<Vec<usize>> {
    Ok(hoisting::hoisted_order(&Reader::new(steps.py())?.steps(&steps)?, &outputs, &is_move))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Recipes>()?;
    module.add_class::<Router>()?;
    module.add_function(wrap_pyfunction!(following, module)?)?;
    module.add_function(wrap_pyfunction!(running_totals, module)?)?;
    module.add_function(wrap_pyfunction!(stretches, module)?)?;
    module.add_function(wrap_pyfunction!(repetitions, module)?)?;
    module.add_function(wrap_pyfunction!(common_stretches, module)?)?;
    module.add_function(wrap_pyfunction!(hoisted_order, module)?)
}
