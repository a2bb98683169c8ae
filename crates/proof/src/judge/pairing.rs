//! Finds each test again in another trial, where its name may not be the same.

use std::collections::{HashMap, HashSet, VecDeque};

use regex::regex;

use crate::{results::Test, split::Edits, trial::Trial};

/// The tests that two trials have in common.
pub struct Pairing<'a> {
    /// For a name in the earlier trial, the test in the later one.
    later: HashMap<&'a str, &'a Test>,
    earlier: HashMap<&'a str, &'a Test>,
}

impl<'a> Pairing<'a> {
    /// Pairs tests by name, and then those that were moved or renamed, or whose name `may_vary` from run to run.
    pub fn new(
        earlier: Option<&'a Trial>,
        later: &'a Trial,
        edits: &Edits,
        may_vary: impl Fn(&Test) -> bool,
    ) -> Self {
        let mut pairing = Self {
            later: HashMap::new(),
            earlier: HashMap::new(),
        };
        let mut gone = Vec::new();
        for test in earlier.into_iter().flat_map(Trial::tests) {
            match later.test(&test.name) {
                Some(same) => pairing.add(test, same),
                None if !test.is_unit() => gone.push(test),
                None => {}
            }
        }
        let title = |test: &Test| test.title.clone();
        pairing.pair(&gone, later, |test| Some(title(test)), title);
        pairing.pair(&gone, later, |test| edits.new_title(test), title);
        pairing.pair(
            &gone,
            later,
            |test| may_vary(test).then(|| without_numbers(test)),
            without_numbers,
        );
        pairing
    }

    /// The later trial's result for a test of the earlier one.
    pub fn later(&self, test: &Test) -> Option<&'a Test> {
        self.later.get(test.name.as_str()).copied()
    }

    /// The earlier trial's result for a test of the later one.
    pub fn earlier(&self, test: &Test) -> Option<&'a Test> {
        self.earlier.get(test.name.as_str()).copied()
    }

    fn add(&mut self, earlier: &'a Test, later: &'a Test) {
        self.later.insert(&earlier.name, later);
        self.earlier.insert(&later.name, earlier);
    }

    /// Pairs, in order, the tests that are still alone and have the same key.
    fn pair(
        &mut self,
        gone: &[&'a Test],
        later: &'a Trial,
        earlier_key: impl Fn(&Test) -> Option<String>,
        later_key: impl Fn(&Test) -> String,
    ) {
        let alone = gone.iter().filter(|test| self.later(test).is_none());
        let keyed = Vec::from_iter(alone.filter_map(|&test| Some((earlier_key(test)?, test))));
        if keyed.is_empty() {
            return;
        }
        let wanted = HashSet::<&String>::from_iter(keyed.iter().map(|(key, _)| key));
        let mut new = HashMap::<String, VecDeque<&Test>>::new();
        for test in later.tests().filter(|test| self.earlier(test).is_none()) {
            let key = later_key(test);
            if wanted.contains(&key) {
                new.entry(key).or_default().push_back(test);
            }
        }
        for (key, test) in &keyed {
            if let Some(same) = new.get_mut(key).and_then(VecDeque::pop_front) {
                self.add(test, same);
            }
        }
    }
}

/// A test's name, without the times, ports, addresses and ids in it.
fn without_numbers(test: &Test) -> String {
    let name = test.name.strip_prefix(&test.unit).unwrap_or(&test.name);
    let number = regex!(r"tmp\w+|[[:alnum:]]*\d[[:alnum:]]*|\b[a-f]{4,}\b");
    format!("{} {}", test.unit, number.replace_all(name, "#"))
}
