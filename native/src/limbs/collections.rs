//! Maps with a cheap hash, and groupings that keep the order of first appearance.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hash, Hasher};

pub type Map<K, V> = HashMap<K, V, BuildHasherDefault<Multiplicative>>;
pub type Set<K> = HashSet<K, BuildHasherDefault<Multiplicative>>;

#[derive(Default)]
pub struct Multiplicative(u64);

impl Hasher for Multiplicative {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        let mut mix = |word: u64| self.0 = (self.0 ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29);
        let words = bytes.chunks_exact(8);
        if !words.remainder().is_empty() {
            mix(words.remainder().iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
        words.for_each(|word| mix(u64::from_le_bytes(word.try_into().expect("it has eight bytes"))));
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

pub fn map_for<K, V>(entries: usize) -> Map<K, V> {
    Map::with_capacity_and_hasher(entries, Default::default())
}

/// The number of `key`, counting distinct keys as they come.
pub fn number<K: Hash + Eq>(numbers: &mut Map<K, usize>, key: K) -> usize {
    let next = numbers.len();
    *numbers.entry(key).or_insert(next)
}

pub fn numbered<K: Hash + Eq>(keys: impl IntoIterator<Item = K>) -> Vec<usize> {
    let keys = keys.into_iter();
    let mut numbers = map_for(keys.size_hint().0 / 2);
    keys.map(|key| number(&mut numbers, key)).collect()
}

pub fn grouped<K: Hash + Eq + Clone, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut numbers, mut groups) = (Map::default(), Vec::new());
    for (key, value) in pairs {
        let at = number(&mut numbers, key.clone());
        if at == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[at].1.push(value);
    }
    groups
}

pub fn counted<K: Hash + Eq + Clone>(keys: impl IntoIterator<Item = K>) -> Vec<(K, usize)> {
    grouped(keys.into_iter().map(|key| (key, ()))).into_iter().map(|(key, each)| (key, each.len())).collect()
}

pub fn distinct<K: Hash + Eq + Clone>(keys: impl IntoIterator<Item = K>) -> Vec<K> {
    let mut seen = Set::default();
    keys.into_iter().filter(|key| seen.insert(key.clone())).collect()
}

pub fn commonest<K: Hash + Eq + Clone>(keys: impl IntoIterator<Item = K>) -> Option<(K, usize)> {
    counted(keys).into_iter().rev().max_by_key(|(_, count)| *count)
}

/// The first of the lightest.
pub fn lightest<T>(candidates: impl IntoIterator<Item = (f64, T)>) -> (f64, T) {
    candidates.into_iter().reduce(|best, next| if next.0 < best.0 { next } else { best }).expect("there is one")
}

/// The positions in `needs`, grouped so that no two groups need the same thing.
pub fn connected<K: Hash + Eq>(needs: &[Vec<K>]) -> Vec<Vec<usize>> {
    fn find(leader: &[usize], mut member: usize) -> usize {
        while leader[member] != member {
            member = leader[member];
        }
        member
    }
    let (mut leader, mut first_user): (Vec<_>, _) = ((0..needs.len()).collect(), Map::default());
    for (member, things) in needs.iter().enumerate() {
        for thing in things {
            let (a, b) = (find(&leader, member), find(&leader, *first_user.entry(thing).or_insert(member)));
            leader[a.max(b)] = a.min(b);
        }
    }
    grouped((0..needs.len()).map(|member| (find(&leader, member), member))).into_iter().map(|group| group.1).collect()
}
