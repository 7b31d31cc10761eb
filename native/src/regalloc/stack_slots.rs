//! Laying out the frame. Afterwards slots are numbered from 0, the busiest first, and no parallel move is left.
//!
//! The spiller names a slot after the value that it stores, and ends each way into a region's arm with a parallel move
//! into the slots of the phis that live in the frame. Here the two ends of each such move share a slot wherever their
//! lifetimes allow, so a value is usually stored straight to where the next trip looks for it. The other slots are
//! packed into the gaps, and what is left of the moves becomes loads and stores.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::collections::{distinct, present, Intervals, ListMap, Map, NONE};
use super::ir::{renamed, Node, Op, Transfer, Values};
use super::op_info::Role;
use super::parallel_moves::{sequentialise, SerialMove};

/// Also returns the number of slots. An alias is in the slot of another value.
pub fn assign_slots(body: Vec<Node>, values: &mut Values, aliases: &Map<usize, usize>) -> (Vec<Node>, usize) {
    let mut slots = SlotAllocator::default();
    for value in aliases.keys().collect::<BTreeSet<_>>() {
        slots.roots.insert(*value, renamed(&slots.roots, aliases[value]));
    }
    slots.measure(&body, 1);
    slots.number();
    (slots.rewrite(body, values), slots.count + usize::from(slots.needs_spare))
}

#[derive(Default)]
struct SlotAllocator {
    roots: Map<usize, usize>,
    lifetimes: Map<usize, Intervals>,
    /// The slots, each time that one dies.
    deaths: Vec<usize>,
    heat: Map<usize, i64>,
    affinities: Vec<(i64, usize, usize)>,
    position: usize,
    numbers: Map<usize, usize>,
    count: usize,
    /// For a cycle of moves.
    needs_spare: bool,
}

impl SlotAllocator {
    fn end(&mut self, slot: usize, life: (usize, usize)) {
        self.lifetimes.entry(slot).or_default().add(life);
        self.deaths.push(slot);
    }

    /// Add the block's lifetimes, and return the slots that it reads without having written them.
    fn measure(&mut self, body: &[Node], weight: i64) -> BTreeSet<usize> {
        // `lives` has the first and last positions of each slot's present content.
        let (top, mut lives, mut borrowed) =
            (self.position, ListMap::<usize, (usize, usize)>::default(), BTreeSet::new());
        let mut access = |this: &mut Self, reads: Vec<usize>, writes: Vec<usize>| {
            for slot in reads.into_iter().map(|slot| renamed(&this.roots, slot)) {
                if !lives.has(slot) {
                    borrowed.insert(slot);
                    lives.at(slot).0 = top;
                }
                lives.at(slot).1 = this.position + 1;
                *this.heat.entry(slot).or_default() += weight;
            }
            this.position += 2;
            for slot in writes {
                let slot = renamed(&this.roots, slot);
                lives.remove(slot).into_iter().for_each(|life| this.end(slot, life));
                *lives.at(slot) = (this.position, this.position);
                *this.heat.entry(slot).or_default() += weight;
            }
        };
        for node in body {
            match node {
                Node::Region(region) => {
                    let (own, invariant): (Vec<_>, Vec<_>) = region.in_frame.iter().partition(|(phi, _)| phi.changes);
                    access(self, own.iter().filter(|each| each.0.initial != NONE).map(|each| each.1).collect(), vec![]);
                    let mut outer: BTreeSet<_> = invariant.iter().map(|each| renamed(&self.roots, each.1)).collect();
                    outer.extend(region.arms.iter().flat_map(|arm| self.measure(arm, weight * region.control.trips)));
                    let own: Vec<usize> = own.iter().map(|each| each.1).collect();
                    access(self, outer.into_iter().filter(|slot| !own.contains(slot)).collect(), own);
                }
                Node::Op(Op { transfers, .. }) if !transfers.is_empty() => {
                    let reads = present(transfers.iter().map(|each| each.slot));
                    access(self, reads, transfers.iter().map(|each| each.to).collect());
                    let joined = transfers.iter().filter(|each| each.coalesces && each.slot != NONE);
                    self.affinities.extend(joined.map(|each| (weight, each.to, renamed(&self.roots, each.slot))));
                }
                Node::Op(op) if op.reads != NONE || op.writes != NONE => {
                    let updates = self.roots.contains_key(&op.writes) && op.info.opcode.is_some();
                    access(self, present([op.reads, if updates { op.writes } else { NONE }]), present([op.writes]));
                }
                Node::Op(_) => {}
            }
        }
        lives.pairs().for_each(|(slot, life)| self.end(slot, life));
        borrowed
    }

    fn number(&mut self) {
        let (slots, mut merged) = (distinct(self.deaths.iter().copied()), Map::default());
        let leader = |merged: &Map<usize, usize>, slot| {
            std::iter::successors(Some(slot), |slot| merged.get(slot).copied()).last().unwrap_or(slot)
        };
        self.affinities.sort_by_key(|affinity| Reverse(affinity.0));
        for &(_, a, b) in &self.affinities {
            let (a, b) = (leader(&merged, a), leader(&merged, b));
            if a != b && !self.lifetimes[&a].overlaps(&self.lifetimes[&b]) {
                let added = self.lifetimes.remove(&b).unwrap_or_default();
                self.lifetimes.entry(a).or_default().add_all(&added);
                merged.insert(b, a);
            }
        }
        let places = pack(slots.iter().filter_map(|&slot| Some((slot, self.lifetimes.get(&slot)?))));
        let place = |slot| places[&leader(&merged, slot)];
        let mut heat = ListMap::<usize, i64>::default();
        slots.iter().for_each(|&slot| *heat.at(place(slot)) += self.heat[&slot]);
        heat.0.sort_by_key(|pair| Reverse(pair.1));
        let ranks: Map<usize, usize> = heat.keys().zip(0..).collect();
        self.numbers = slots.iter().map(|&slot| (slot, ranks[&place(slot)])).collect();
        self.numbers.insert(NONE, NONE);
        self.count = ranks.len();
    }

    fn slot(&self, value: usize) -> usize {
        self.numbers[&renamed(&self.roots, value)]
    }

    fn rewrite(&mut self, body: Vec<Node>, values: &mut Values) -> Vec<Node> {
        let mut out = Vec::new();
        for node in body {
            match node {
                Node::Region(mut region) => {
                    region.arms = region.arms.into_iter().map(|arm| self.rewrite(arm, values)).collect();
                    region.in_frame.iter_mut().for_each(|(_, slot)| *slot = self.slot(*slot));
                    out.push(Node::Region(region));
                }
                Node::Op(op) if op.transfers.is_empty() => {
                    out.push(Node::Op(Op { reads: self.slot(op.reads), writes: self.slot(op.writes), ..op }));
                }
                Node::Op(op) => out.extend(self.expand(&op.transfers, values).into_iter().map(Node::Op)),
            }
        }
        out
    }

    fn expand(&mut self, transfers: &[Transfer], values: &mut Values) -> Vec<Op> {
        let (machine, mut ops, mut loaded, mut scratch) = (values.machine.clone(), Vec::new(), NONE, NONE);
        let (in_slots, held): (Vec<&Transfer>, Vec<_>) = transfers.iter().partition(|each| each.value == NONE);
        let sources = ListMap::of(in_slots.iter().map(|each| (self.slot(each.to), self.slot(each.slot))));
        for step in sequentialise(sources, &[self.count], false) {
            let SerialMove::Move(writes, reads) = step else { unreachable!("there is a spare slot") };
            self.needs_spare |= writes == self.count;
            if machine.copies_slots {
                ops.push(Op { reads, writes, ..Op::pseudo(Role::SlotCopy, &machine, &[], &[]) });
                continue;
            }
            if reads != loaded {
                (loaded, scratch) = (reads, values.fresh(NONE));
                ops.push(Op::load(&machine, scratch, loaded));
            }
            ops.push(Op::store(&machine, writes, scratch));
        }
        let misplaced = held.iter().filter(|each| self.slot(each.slot) != self.slot(each.to));
        ops.extend(misplaced.map(|each| Op::store(&machine, self.slot(each.to), each.value)));
        ops
    }
}

/// A place for each lifetime. Those with gaps go first, and then the rest in order of their starts.
fn pack<'a>(lifetimes: impl Iterator<Item = (usize, &'a Intervals)>) -> Map<usize, usize> {
    let (mut places, mut booked, mut unbroken) = (Map::default(), Vec::<Intervals>::new(), BTreeSet::new());
    for (slot, lifetime) in lifetimes {
        if let [life] = lifetime.0[..] {
            unbroken.insert((life, slot));
            continue;
        }
        let place = booked.iter().position(|taken| !taken.overlaps(lifetime)).unwrap_or(booked.len());
        booked.resize(booked.len().max(place + 1), Intervals::default());
        booked[place].add_all(lifetime);
        places.insert(slot, place);
    }
    let mut free: BTreeSet<usize> = (0..booked.len()).collect();
    let mut busy = BinaryHeap::new();
    for (life, slot) in unbroken {
        while let Some(&Reverse((_, place))) = busy.peek().filter(|&&Reverse((until, _))| until < life.0) {
            busy.pop();
            free.insert(place);
        }
        let place = free.iter().copied().find(|&place| !booked[place].meets(life)).unwrap_or(booked.len());
        booked.resize(booked.len().max(place + 1), Intervals::default());
        free.remove(&place);
        busy.push(Reverse((life.1, place)));
        places.insert(slot, place);
    }
    places
}
