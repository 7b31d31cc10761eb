//! Webs of allocated code, as `compiler/codegen/webs.py` finds them, and the Kempe chains by which they are renamed.

#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct Web {
    pub unit: usize,
    pub ranges: Vec<(usize, usize)>,
    pub is_pinned: bool,
}

pub struct Colouring<'a> {
    webs: &'a [Web],
    pub units: Vec<usize>,
    /// For each web, those that overlap it.
    neighbours: Vec<Vec<usize>>,
    /// For each web, the lines that have it as an operand.
    mentions: Vec<Vec<usize>>,
}

impl<'a> Colouring<'a> {
    pub fn new<'b>(webs: &'a [Web], operands: impl Iterator<Item = &'b Vec<usize>>) -> Self {
        let (mut neighbours, mut mentions) = (vec![vec![]; webs.len()], vec![vec![]; webs.len()]);
        let (mut ranges, mut open) = (vec![], Vec::<(usize, usize)>::new());
        for (number, web) in webs.iter().enumerate() {
            ranges.extend(web.ranges.iter().map(|&(first, end)| (first, end, number)));
        }
        ranges.sort_unstable();
        for (first, end, web) in ranges {
            open.retain(|&(end, _)| end > first);
            for &(_, other) in &open {
                neighbours[web].push(other);
                neighbours[other].push(web);
            }
            open.push((end, web));
        }
        for (line, webs) in operands.enumerate() {
            webs.iter().for_each(|&web| mentions[web].push(line));
        }
        Self { webs, units: webs.iter().map(|web| web.unit).collect(), neighbours, mentions }
    }

    /// The web, those in its unit or in `unit` that overlap it, those that overlap them, and so on.
    /// None if one is pinned, or if there are more webs or points than `most`.
    pub fn chain(&self, web: usize, unit: usize, most: (usize, usize)) -> Option<Vec<usize>> {
        let (pair, mut chain, mut done, mut points) = ([self.units[web], unit], vec![web], 0, 0);
        let mut seen = vec![false; self.webs.len()];
        seen[web] = true;
        while let Some(&member) = chain.get(done) {
            done += 1;
            points += self.webs[member].ranges.iter().map(|(first, end)| end - first).sum::<usize>();
            if self.webs[member].is_pinned || chain.len() > most.0 || points > most.1 {
                return None;
            }
            for &other in &self.neighbours[member] {
                if pair.contains(&self.units[other]) && !std::mem::replace(&mut seen[other], true) {
                    chain.push(other);
                }
            }
        }
        Some(chain)
    }

    /// Exchange two units, whose sum is `both`, over a chain. The code means what it did.
    pub fn exchange(&mut self, chain: &[usize], both: usize) {
        chain.iter().for_each(|&web| self.units[web] = both - self.units[web]);
    }

    pub fn lines_of(&self, chain: &[usize]) -> Vec<usize> {
        let mut lines: Vec<_> = chain.iter().flat_map(|&web| &self.mentions[web]).copied().collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }
}

#[test]
fn a_chain_is_closed_under_overlap() {
    let web = |unit, first, end, is_pinned| Web { unit, ranges: vec![(first, end)], is_pinned };
    let webs = [web(0, 0, 3, false), web(1, 2, 5, false), web(0, 4, 7, false), web(1, 7, 9, false), web(2, 0, 9, true)];
    let colouring = Colouring::new(&webs, [].iter());
    assert_eq!(colouring.chain(0, 1, (3, 9)), Some(vec![0, 1, 2]));
    assert_eq!(colouring.chain(0, 1, (2, 9)), None);
    assert_eq!(colouring.chain(3, 2, (9, 99)), None);
}
