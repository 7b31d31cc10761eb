//! Finding periods in a sequence.

use std::cmp::Reverse;

use super::collections::{counted, distinct, map_for, numbered};

/// For each likely period, the longest stretch that comes again: its length, its end and the period.
pub fn stretches(signatures: &[usize], periods_per_scale: usize) -> Vec<(usize, usize, usize)> {
    let longest = |period| {
        let (mut best, mut length) = ((0, 0, period), 0);
        for (end, (a, b)) in (1..).zip(signatures.iter().zip(&signatures[period..])) {
            length = if a == b { length + 1 } else { 0 };
            if length > best.0 {
                best = (length, end, period);
            }
        }
        best
    };
    let mut found: Vec<_> = likely_periods(signatures.to_vec(), periods_per_scale).into_iter().map(longest).collect();
    found.sort_by_key(|&(length, _, period)| (Reverse(length), period));
    found
}

/// The commonest distances between equal stretches of 1, 4, 16 .. items.
fn likely_periods(mut signatures: Vec<usize>, per_scale: usize) -> Vec<usize> {
    let (mut periods, mut length) = (Vec::new(), 1);
    loop {
        let mut seen = map_for(signatures.len());
        let mut distances = counted(signatures.iter().zip(0..).filter_map(|(each, i)| Some(i - seen.insert(each, i)?)));
        if distances.is_empty() {
            return distinct(periods);
        }
        distances.sort_by_key(|&(_, count)| Reverse(count));
        periods.extend(distances.iter().take(per_scale).map(|&(distance, _)| distance));
        let starts = 0..signatures.len().saturating_sub(3 * length);
        signatures = numbered(starts.map(|i| [0, 1, 2, 3].map(|k| signatures[i + k * length])));
        length *= 4;
    }
}

#[test]
fn the_longest_repeat_comes_first() {
    let signatures = [9, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 8, 8];
    assert_eq!(stretches(&signatures, 3), [(7, 8, 3), (1, 12, 1)]);
}
