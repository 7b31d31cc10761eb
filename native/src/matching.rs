//! The search of `compiler/codegen/matching.py`, which describes it. It asks Python what can be encoded.

use pyo3::prelude::*;

use crate::limbs::collections::{Map, Set};
use crate::webs::{Colouring, Web};

/// A number for all but its registers, the webs of its operands, and a mask of the units that its piece may write.
type Line = (usize, Vec<usize>, u64);

struct Search<'a, 'py> {
    colouring: Colouring<'a>,
    lines: &'a [Line],
    is_encodable: &'a Bound<'py, PyAny>,
    /// Each line as a number. Equal lines have equal numbers.
    tokens: Vec<u32>,
    /// By a line's units and shape: its token, and whether it can be encoded, once that has been asked.
    known: Map<Vec<usize>, (u32, Option<bool>)>,
}

impl Search<'_, '_> {
    fn look_up(&mut self, at: usize) -> &mut (u32, Option<bool>) {
        let (shape, webs, _) = &self.lines[at];
        let key = webs.iter().map(|&web| self.colouring.units[web]).chain([*shape]).collect();
        let token = self.known.len() as u32;
        self.known.entry(key).or_insert((token, None))
    }

    /// Give the web this unit by an exchange over its chain, if that can be done.
    fn exchange(&mut self, at: usize, web: usize, unit: usize) -> PyResult<bool> {
        let (both, writable) = (self.colouring.units[web] + unit, self.lines[at].2 >> unit & 1 == 1);
        let Some(chain) = writable.then(|| self.colouring.chain(web, unit, (usize::MAX, usize::MAX))).flatten() else {
            return Ok(false);
        };
        self.colouring.exchange(&chain, both);
        let mut renamed = vec![];
        for at in self.colouring.lines_of(&chain) {
            let (token, mut encodable) = *self.look_up(at);
            if encodable.is_none() {
                let units: Vec<_> = self.lines[at].1.iter().map(|&web| self.colouring.units[web]).collect();
                encodable = Some(self.is_encodable.call1((at, units))?.extract()?);
                self.look_up(at).1 = encodable;
            }
            if encodable == Some(false) {
                self.colouring.exchange(&chain, both);
                return Ok(false);
            }
            renamed.push((at, token));
        }
        renamed.into_iter().for_each(|(at, token)| self.tokens[at] = token);
        Ok(true)
    }

    /// Go as far as exchanges can.
    fn imitate(&mut self, (start, model, length): (usize, usize, usize)) -> PyResult<()> {
        let lines = self.lines;
        for (at, like) in (start..start + length).zip(model..) {
            for (&web, &other) in lines[at].1.iter().zip(&lines[like].1) {
                let (has, wants) = (self.colouring.units[web], self.colouring.units[other]);
                if has != wants && !self.exchange(at, web, wants)? {
                    self.exchange(like, other, has)?;
                }
                if self.colouring.units[web] != self.colouring.units[other] {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

/// Each web's unit. A pair is two places and a length. At most so many passes over them, and trials in all, are made.
#[pyfunction]
pub fn match_registers(
    webs: Vec<Web>,
    lines: Vec<Line>,
    pairs: Vec<(usize, usize, usize)>,
    is_encodable: &Bound<'_, PyAny>,
    windows: Vec<usize>,
    budget: (usize, usize),
) -> PyResult<Vec<usize>> {
    let variety = |tokens: &[u32]| windows.iter().map(|&n| tokens.windows(n).collect::<Set<_>>().len()).sum();
    let colouring = Colouring::new(&webs, lines.iter().map(|line| &line.1));
    let mut search = Search { colouring, lines: &lines, is_encodable, tokens: vec![], known: Map::default() };
    search.tokens = (0..lines.len()).map(|at| search.look_up(at).0).collect();
    let (mut least, (passes, mut trials)): (usize, _) = (variety(&search.tokens), budget);
    for _ in 0..passes {
        let before = least;
        for &pair in pairs.iter().take(trials) {
            let (units, tokens) = (search.colouring.units.clone(), search.tokens.clone());
            search.imitate(pair)?;
            match (search.tokens != tokens).then(|| variety(&search.tokens)) {
                Some(now) if now < least => least = now,
                _ => (search.colouring.units, search.tokens) = (units, tokens),
            }
        }
        trials = trials.saturating_sub(pairs.len());
        if least == before {
            break;
        }
    }
    Ok(search.colouring.units)
}
