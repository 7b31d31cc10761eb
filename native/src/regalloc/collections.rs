//! Masks of units, maps and sets of positions.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hash, Hasher};

/// In place of a value, a live range, a slot or a unit.
pub const NONE: usize = usize::MAX;
/// Later than any position.
pub const NEVER: usize = 1 << 40;

/// A set of units.
pub type Mask = u64;

pub fn has(mask: Mask, unit: usize) -> bool {
    unit < 64 && (mask >> unit) & 1 != 0
}

pub fn mask_of(units: impl IntoIterator<Item = usize>) -> Mask {
    units.into_iter().fold(0, |mask, unit| mask | (1 << unit))
}

pub fn units_in(mask: Mask) -> impl Iterator<Item = usize> {
    (mask.trailing_zeros() as usize..64 - mask.leading_zeros() as usize).filter(move |&unit| has(mask, unit))
}

pub fn size(mask: Mask) -> usize {
    mask.count_ones() as usize
}

/// The one unit of a class that has no other.
pub fn pin(mask: Mask) -> Option<usize> {
    mask.is_power_of_two().then_some(mask.trailing_zeros() as usize)
}

pub fn present(values: impl IntoIterator<Item = usize>) -> Vec<usize> {
    values.into_iter().filter(|&value| value != NONE).collect()
}

/// Without repeats, in order of first appearance.
pub fn distinct<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Set::default();
    items.into_iter().filter(|&item| seen.insert(item)).collect()
}

pub fn occurrences(values: &[usize], value: usize) -> usize {
    values.iter().filter(|&&other| other == value).count()
}

/// No result may depend on the order in which these two are iterated.
pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<IntegerHasher>>;
pub type Set<K> = HashSet<K, BuildHasherDefault<IntegerHasher>>;

#[derive(Default)]
pub struct IntegerHasher(u64);

impl Hasher for IntegerHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// A small map that keeps its keys in order of first insertion, which breaks ties.
#[derive(Clone, Default)]
pub struct ListMap<K = usize, V = usize>(pub Vec<(K, V)>);

impl<K: Copy + PartialEq, V: Default> ListMap<K, V> {
    pub fn of(pairs: impl IntoIterator<Item = (K, V)>) -> Self {
        let mut map = Self(Vec::new());
        pairs.into_iter().for_each(|(key, value)| *map.at(key) = value);
        map
    }

    /// The key's value, which starts as the default.
    pub fn at(&mut self, key: K) -> &mut V {
        let index = self.keys().position(|own| own == key).unwrap_or(self.0.len());
        if index == self.0.len() {
            self.0.push((key, V::default()));
        }
        &mut self.0[index].1
    }

    pub fn has(&self, key: K) -> bool {
        self.keys().any(|own| own == key)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let index = self.keys().position(|own| own == key)?;
        Some(self.0.remove(index).1)
    }

    pub fn keys(&self) -> impl DoubleEndedIterator<Item = K> + '_ {
        self.0.iter().map(|pair| pair.0)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

impl<K: Copy + PartialEq, V: Copy> ListMap<K, V> {
    pub fn get(&self, key: K) -> Option<V> {
        self.pairs().find(|pair| pair.0 == key).map(|pair| pair.1)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (K, V)> + '_ {
        self.0.iter().copied()
    }
}

/// A set of positions, as sorted `(first, last)` intervals that do not touch.
#[derive(Clone, Default)]
pub struct Intervals(pub Vec<(usize, usize)>);

impl Intervals {
    pub fn add(&mut self, (first, last): (usize, usize)) {
        let from = self.0.partition_point(|own| own.1 + 1 < first);
        let to = self.0.partition_point(|own| own.0 <= last + 1);
        let merged = self.0[from..to].iter().fold((first, last), |all, own| (all.0.min(own.0), all.1.max(own.1)));
        self.0.splice(from..to, [merged]);
    }

    pub fn add_all(&mut self, other: &Self) {
        other.0.iter().for_each(|&interval| self.add(interval));
    }

    /// Its own intervals that overlap this one.
    pub fn during(&self, (first, last): (usize, usize)) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.0[self.0.partition_point(|own| own.1 < first)..].iter().copied().take_while(move |own| own.0 <= last)
    }

    pub fn meets(&self, interval: (usize, usize)) -> bool {
        self.during(interval).next().is_some()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        other.0.iter().any(|&interval| self.meets(interval))
    }
}
