//! Shortens text from the middle: a thread's start states the problem, and its end the decision.

/// Room for a note that says what was left out.
const NOTE: usize = 64;

pub fn size(entries: &[String], separator: &str) -> usize {
    entries
        .iter()
        .map(|entry| entry.len() + separator.len())
        .sum()
}

/// The most that any one part may take. What small parts do not need goes to the large ones.
pub fn share(sizes: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut sizes: Vec<_> = sizes.collect();
    sizes.sort_unstable();
    for (done, size) in sizes.iter().enumerate() {
        let even = budget / (sizes.len() - done);
        if *size > even {
            return even;
        }
        budget -= size;
    }
    usize::MAX
}

/// Joins `entries`. Giant ones lose their middle first, and then the list loses its own.
pub fn fit(entries: &[String], separator: &str, budget: usize) -> String {
    let cost = |entry: &String| entry.len() + separator.len();
    let longest = share(entries.iter().map(cost), budget)
        .max(budget / 8)
        .max(4 * NOTE);
    let mut entries: Vec<_> = entries
        .iter()
        .map(|entry| cut(entry, longest - separator.len()))
        .collect();
    if size(&entries, separator) > budget {
        let half = budget.saturating_sub(NOTE) / 2;
        let start = how_many_fit(entries.iter().map(cost), half);
        let end = entries.len() - how_many_fit(entries.iter().rev().map(cost), half);
        entries.splice(
            start..end,
            [format!(
                "[… {} of {} left out for length …]",
                end - start,
                entries.len()
            )],
        );
    }
    entries.join(separator)
}

fn how_many_fit(costs: impl Iterator<Item = usize>, budget: usize) -> usize {
    costs
        .scan(budget, |left, cost| {
            left.checked_sub(cost).map(|rest| *left = rest)
        })
        .count()
}

fn cut(text: &str, budget: usize) -> String {
    if text.len() <= budget {
        return text.to_owned();
    }
    let half = (budget - NOTE) / 2;
    let (start, end) = (
        text.floor_char_boundary(half),
        text.ceil_char_boundary(text.len() - half),
    );
    format!(
        "{}\n[… {} bytes left out for length …]\n{}",
        &text[..start],
        end - start,
        &text[end..]
    )
}
