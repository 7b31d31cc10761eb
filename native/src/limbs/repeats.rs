//! Finding periods in a sequence.

use std::cmp::Reverse;

use super::collections::{distinct, numbered};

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
    let mut found: Vec<_> = likely_periods(numbered(signatures), periods_per_scale).into_iter().map(longest).collect();
    found.sort_by_key(|&(length, _, period)| (Reverse(length), period));
    found
}

/// The commonest distances between equal stretches of 1, 4, 16 .. items.
fn likely_periods(mut signatures: Vec<usize>, per_scale: usize) -> Vec<usize> {
    let (mut periods, mut length) = (Vec::new(), 1);
    // Signatures and distances are small numbers, so arrays serve as maps.
    let size = signatures.len();
    loop {
        let (mut seen, mut counts, mut distances) = (vec![None; size], vec![0u32; signatures.len()], Vec::new());
        for (i, &signature) in (0u32..).zip(&signatures) {
            if let Some(distance) = seen[signature].replace(i).map(|before| (i - before) as usize) {
                counts[distance] += 1;
                distances.extend((counts[distance] == 1).then_some(distance));
            }
        }
        if distances.is_empty() {
            return distinct(periods);
        }
        distances.sort_by_key(|&distance| Reverse(counts[distance]));
        periods.extend(distances.into_iter().take(per_scale));
        let starts = 0..signatures.len().saturating_sub(3 * length);
        signatures = numbered(starts.map(|i| [0, 1, 2, 3].map(|k| signatures[i + k * length] as u32)));
        length *= 4;
    }
}

#[test]
fn the_longest_repeat_comes_first() {
    let signatures = [9, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 8, 8];
    assert_eq!(stretches(&signatures, 3), [(7, 8, 3), (1, 12, 1)]);
}
