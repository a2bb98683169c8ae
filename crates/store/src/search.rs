//! The list of runs.

use pullwright_protocol::{Door, RepoName, State};
use sqlx::AssertSqlSafe;

use crate::{Result, Run, Store, encoding::to_name};

const MAX_WORDS: usize = 10;

/// Which runs to list.
#[derive(Default)]
pub struct Search {
    /// Each word must be in the title, the repository, the thread or the id.
    pub words: String,
    pub state: Option<State>,
    pub door: Option<Door>,
    /// `None` means every repository, folders too.
    pub repositories: Option<Vec<RepoName>>,
    pub offset: u32,
    pub limit: u32,
}

impl Store {
    /// The runs that match: those that wait for a person first, then the newest.
    pub async fn search(&self, search: &Search) -> Result<Vec<Run>> {
        let mut values = Vec::new();
        let mut placeholder = |value: String| {
            values.push(value);
            format!("${}", values.len())
        };
        let mut conditions = vec!["TRUE".to_owned()];
        if let Some(state) = search.state {
            conditions.push(format!("state = {}", placeholder(to_name(state)?)));
        }
        if let Some(door) = search.door {
            conditions.push(format!("door = {}", placeholder(to_name(door)?)));
        }
        if let Some(names) = &search.repositories {
            let names = names
                .iter()
                .map(|name| placeholder(name.as_str().to_lowercase()) + ", ");
            // With NULL, the list is valid also where it is empty.
            conditions.push(format!("repository IN ({}NULL)", String::from_iter(names)));
        }
        for word in search
            .words
            .replace('\0', " ")
            .split_whitespace()
            .take(MAX_WORDS)
        {
            let literal = word
                .replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_");
            let pattern = placeholder(format!("%{literal}%"));
            let text = "title || ' ' || COALESCE(thread, repository) || ' ' || id";
            conditions.push(format!("LOWER({text}) LIKE LOWER({pattern}) ESCAPE '!'"));
        }

        let Search { limit, offset, .. } = search;
        let conditions = conditions.join(" AND ");
        let waiting_first = if search.state.is_some() {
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
