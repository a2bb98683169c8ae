//! Shortens text from the middle: a thread's start states the problem, and its end the decision.

/// Room for a note that says what was left out.
const NOTE: usize = 64;

/// The bytes that `entries` take, each with a separator.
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

/// Joins `entries` in about `budget` bytes. Giant ones lose their middle first, and then the list loses
/// its own.
pub fn fit(entries: &[String], separator: &str, budget: usize) -> String {
    let cost = |entry: &String| entry.len() + separator.len();
    let longest = share(entries.iter().map(cost), budget)
        .max(budget / 8)
        .max(4 * NOTE);
    let mut entries: Vec<_> = entries
        .iter()
        .map(|entry| cut_middle(entry, longest - separator.len()))
        .collect();
    if size(&entries, separator) > budget {
        let half = budget.saturating_sub(NOTE) / 2;
        let start = how_many_fit(entries.iter().map(cost), half);
        let end = entries.len() - how_many_fit(entries.iter().rev().map(cost), half);
        let note = format!(
            "[… {} of {} left out for length …]",
            end - start,
            entries.len()
        );
        entries.splice(start..end, [note]);
    }
    entries.join(separator)
}

/// How many of the first `costs` stay within `budget` together.
fn how_many_fit(costs: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut count = 0;
    for cost in costs {
        if cost > budget {
            break;
        }
        budget -= cost;
        count += 1;
    }
    count
}

/// `text` in at most `budget` bytes, with a note in place of its middle.
fn cut_middle(text: &str, budget: usize) -> String {
    if text.len() <= budget {
        return text.to_owned();
    }
    let half = (budget - NOTE) / 2;
    let start = text.floor_char_boundary(half);
    let end = text.ceil_char_boundary(text.len() - half);
    let note = format!("[… {} bytes left out for length …]", end - start);
    format!("{}\n{note}\n{}", &text[..start], &text[end..])
}
