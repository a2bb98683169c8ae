//! The index that a search reads. Texts are folded here, since each database has its own idea of case.

use std::{collections::BTreeSet, ops::Range};

use pullwright_protocol::IssueRef;
use serde::Deserialize;
use sqlx::{AssertSqlSafe, FromRow};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use crate::{Result, Store, Transaction, encoding::from_json};

/// Enough for the longest `owner/name#7`.
const MAX_TERM_CHARS: usize = 160;
const MAX_TERMS: usize = 300;

/// What a run is found by.
#[derive(FromRow)]
struct Searchable {
    id: String,
    title: String,
    repository: String,
    pull: Option<String>,
    spec: String,
}

/// The part of a run's spec that names its issue.
#[derive(Deserialize)]
struct Subject {
    issue: Option<IssueRef>,
}

impl Searchable {
    fn text(&self) -> Result<String> {
        let mut parts = vec![self.id.clone(), self.title.clone(), self.repository.clone()];
        if let Some(issue) = from_json::<Subject>(&self.spec)?.issue {
            parts.push(issue.to_string());
            // The repository may have been renamed since.
            parts.push(format!("{}#{}", self.repository, issue.number));
        }
        parts.extend(self.pull.clone());
        Ok(parts.join(" "))
    }
}

impl Store {
    /// Indexes the runs that are new, or whose title, repository or pull request has changed.
    pub async fn index_runs(&self) -> Result<()> {
        loop {
            // A few at a time, so that no run waits long for the database.
            let find =
                sqlx::query("SELECT id FROM runs WHERE is_indexed = 0 ORDER BY id LIMIT 100");
            let ids: Vec<(String,)> = self.rows(find).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let mut transaction = self.begin().await?;
            for (id,) in ids {
                index_run(&mut transaction, &id).await?;
            }
            transaction.commit().await?;
        }
    }
}

async fn index_run(transaction: &mut Transaction, id: &str) -> Result<()> {
    // This holds the run's row, so a change that comes meanwhile marks it again afterwards.
    let take = sqlx::query_as(
        "UPDATE runs SET is_indexed = 1 WHERE id = $1 AND is_indexed = 0
         RETURNING id, title, repository, pull, spec",
    );
    let Some::<Searchable>(run) = take.bind(id).fetch_optional(&mut **transaction).await? else {
        return Ok(());
    };
    let remove = sqlx::query("DELETE FROM search_terms WHERE run_id = $1");
    remove.bind(id).execute(&mut **transaction).await?;

    let terms = terms(&run.text()?);
    let rows = Vec::from_iter((0..terms.len()).map(|index| format!("($1, ${})", index + 2)));
    // Only placeholders are written into it.
    let sql = format!(
        "INSERT INTO search_terms (run_id, term) VALUES {}",
        rows.join(", ")
    );
    let mut insert = sqlx::query(AssertSqlSafe(sql)).bind(id);
    for term in terms {
        insert = insert.bind(term);
    }
    insert.execute(&mut **transaction).await?;
    Ok(())
}

/// The words of `text`, in lower case and without accents.
pub fn words(text: &str) -> Vec<String> {
    let plain = String::from_iter(text.nfkd().filter(|c| !is_combining_mark(*c)));
    // Greek has a second small sigma, for the end of a word.
    let folded = plain.to_lowercase().replace('ς', "σ");
    let words = folded.split(|c: char| c.is_whitespace() || c.is_control());
    words
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}

/// The terms that a searched word matches: those that start with it. `#7` does not match `#70`.
pub fn matched_by(word: &str) -> Range<String> {
    let start = shortened(word);
    let is_issue = word
        .rsplit_once('#')
        .is_some_and(|(_, number)| number.parse::<u32>().is_ok());
    // A digit sorts after the solidus.
    let last = if is_issue { '/' } else { char::MAX };
    let end = format!("{start}{last}");
    start..end
}

/// Each word, from each place where a search may start: anywhere but inside a row of ASCII letters and digits.
fn terms(text: &str) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    for word in words(text) {
        let mut previous = ' ';
        for (at, letter) in word.char_indices() {
            let is_inside = previous.is_ascii_alphanumeric() && letter.is_ascii_alphanumeric();
            if !is_inside && terms.len() < MAX_TERMS {
                terms.insert(shortened(&word[at..]));
            }
            previous = letter;
        }
    }
    terms
}

fn shortened(term: &str) -> String {
    term.chars().take(MAX_TERM_CHARS).collect()
}
