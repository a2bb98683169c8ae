//! The list of runs.

use pullwright_protocol::{Door, IssueRef, RepoName, State};
use sqlx::AssertSqlSafe;

use crate::{
    Result, Run, Store,
    encoding::{thread_key, to_name},
    search_terms,
};

const MAX_WORDS: usize = 10;

/// Which runs to list.
#[derive(Default)]
pub struct Search {
    /// Each must start a word of the title, the repository, the issue, the pull request or the id.
    pub words: String,
    pub state: Option<State>,
    pub door: Option<Door>,
    /// Each by its `owner/name` or its folder. `None` means all.
    pub repositories: Option<Vec<String>>,
    /// Otherwise those that wait for a person come before the rest.
    pub is_by_age_alone: bool,
    pub offset: u32,
    pub limit: u32,
}

impl Store {
    /// The runs that match, the newest first.
    pub async fn search(&self, search: &Search) -> Result<Vec<Run>> {
        let words = search_terms::words(&search.words);
        if !words.is_empty() {
            self.index_runs().await?;
        }
        // With words, their index is the one to use. SQLite would rather walk through that of a plain column.
        let column = |name: &str| {
            if words.is_empty() {
                name.to_owned()
            } else {
                format!("{name} || ''")
            }
        };

        let mut values = Vec::new();
        let mut placeholder = |value: String| {
            values.push(value);
            format!("${}", values.len())
        };
        let mut conditions = vec!["TRUE".to_owned()];
        if let Some(state) = search.state {
            conditions.push(format!(
                "{} = {}",
                column("state"),
                placeholder(to_name(state)?)
            ));
        }
        if let Some(door) = search.door {
            conditions.push(format!(
                "{} = {}",
                column("door"),
                placeholder(to_name(door)?)
            ));
        }
        if let Some(names) = &search.repositories {
            let names = names
                .iter()
                .map(|name| placeholder(name.to_lowercase()) + ", ");
            // With NULL, the list is valid also where it is empty.
            conditions.push(format!(
                "{} IN ({}NULL)",
                column("repository"),
                String::from_iter(names)
            ));
        }
        for word in words.iter().take(MAX_WORDS) {
            let terms = search_terms::matched_by(word);
            let start = placeholder(terms.start);
            let end = placeholder(terms.end);
            conditions.push(format!(
                "id IN (SELECT run_id FROM search_terms WHERE term >= {start} AND term < {end})"
            ));
        }

        let Search { limit, offset, .. } = search;
        let conditions = conditions.join(" AND ");
        let waiting_first = if search.state.is_some() || search.is_by_age_alone {
            ""
        } else {
            "(state = 'waiting') DESC,"
        };
        // Only placeholders and numbers are written into it.
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "SELECT * FROM runs WHERE {conditions} ORDER BY {waiting_first} created_at DESC LIMIT {limit} OFFSET {offset}"
        )));
        for value in values {
            query = query.bind(value);
        }
        self.find_runs(query).await
    }

    /// The runs on an issue that have not ended, from every door, the newest first.
    pub async fn open_runs_on(&self, issue: &IssueRef) -> Result<Vec<Run>> {
        self.index_runs().await?;
        let query = sqlx::query(
            "SELECT * FROM runs WHERE id IN (SELECT run_id FROM search_terms WHERE term = $1) AND repository = $2
             AND state IN ('queued', 'working', 'waiting') ORDER BY created_at DESC",
        )
        .bind(thread_key(issue))
        .bind(issue.repo.as_str().to_lowercase());
        let mut runs = self.find_runs(query).await?;
        // A title can name another issue.
        runs.retain(|run| {
            run.spec
                .issue
                .as_ref()
                .is_some_and(|own| own.number == issue.number)
        });
        Ok(runs)
    }

    /// The repositories on GitHub that have runs.
    pub async fn repositories(&self) -> Result<Vec<RepoName>> {
        // It skips through the index from name to name, where DISTINCT would read every run.
        let query = sqlx::query(
            "WITH RECURSIVE names (name) AS (
                 SELECT MIN(repository) FROM runs UNION ALL
                 SELECT (SELECT MIN(repository) FROM runs WHERE repository > name) FROM names WHERE name IS NOT NULL
             ) SELECT name FROM names WHERE name IS NOT NULL",
        );
        let rows: Vec<(String,)> = self.rows(query).await?;
        // A folder's path is no repository's name.
        Ok(rows
            .into_iter()
            .filter_map(|(name,)| name.try_into().ok())
            .collect())
    }
}
