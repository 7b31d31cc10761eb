//! Raising each move of bits to the step that last touched its operands. `compiler/limbs/hoisting.py` says why.

use super::collections::{connected, Map};
use super::step::{Operand, Step, Uses, Value};

/// The new order of the steps. A move rises only if it uses up its operands, so no more values are live than before.
pub fn hoisted_order(steps: &[Step], outputs: &[Operand], is_move: &[bool]) -> Vec<usize> {
    let (uses, mut mentioned, mut slots) = (Uses::new(steps, outputs), Map::default(), vec![Vec::new()]);
    let mut end = 0;
    for run in is_move.chunk_by(|a, b| *a && *b) {
        let start = end;
        end += run.len();
        let values: Vec<Vec<Value>> = steps[start..end].iter().map(|s| s.reads().chain(s.writes()).collect()).collect();
        for members in connected(&values) {
            let part = members.iter().map(|member| &steps[start + member]);
            let is_taken = |value: &Value| uses.definition.get(value).map_or(true, |made| made.0 < start as i64);
            let taken: Vec<_> = part.clone().flat_map(Step::reads).filter(is_taken).collect();
            let rises = run[0] && taken.iter().all(|v| uses.last[v] < end) && part.clone().all(|s| s.cursor.is_none());
            let earliest = taken.iter().map(|value| mentioned.get(value).copied().unwrap_or(0)).max();
            let slot = earliest.filter(|_| rises).unwrap_or(slots.len());
            slots.resize(slots.len().max(slot + 1), Vec::new());
            slots[slot].extend(members.iter().map(|member| start + member));
            mentioned.extend(members.iter().flat_map(|&member| &values[member]).map(|&value| (value, slot)));
        }
    }
    slots.concat()
}
