//! The list of runs.

use anyhow::Result;
use pullwright_protocol::{Door, RepoName, State};
use sqlx::AssertSqlSafe;

use super::{Statement, Store, json, runs::run};
use crate::Run;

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
    /// Those that wait for a person come first, then the newest.
    pub async fn search(&self, search: &Search) -> Result<Vec<Run>> {
        let (mut conditions, mut values) = (vec!["TRUE".to_owned()], Vec::new());
        let mut bind = |value: String| {
            values.push(value);
            format!("${}", values.len())
        };
        conditions.extend(
            search
                .state
                .map(|state| format!("state = {}", bind(state.to_string()))),
        );
        if let Some(door) = search.door {
            conditions.push(format!("door = {}", bind(json(&door)?)));
        }
        if let Some(names) = &search.repositories {
            let names = String::from_iter(
                names
                    .iter()
                    .map(|name| bind(name.as_str().to_lowercase()) + ", "),
            );
            conditions.push(format!("repository IN ({names}NULL)"));
        }
        for word in search.words.replace('\0', " ").split_whitespace().take(10) {
            let literal = word
                .replace('!', "!!")
                .replace('%', "!%")
                .replace('_', "!_");
            let text = "title || ' ' || COALESCE(thread, repository) || ' ' || id";
            conditions.push(format!(
                "LOWER({text}) LIKE LOWER({}) ESCAPE '!'",
                bind(format!("%{literal}%"))
            ));
        }
        let Search { limit, offset, .. } = search;
        let waiting_first = if search.state.is_some() {
            ""
        } else {
            "(state = 'waiting') DESC,"
        };
        // Only placeholders and numbers are written into it.
        let statement = AssertSqlSafe(format!(
            "SELECT * FROM runs WHERE {} ORDER BY {waiting_first} created_at DESC LIMIT {limit} OFFSET {offset}",
            conditions.join(" AND ")
        ));
        self.select(
            values
                .into_iter()
                .fold(sqlx::query(statement), Statement::bind),
            run,
        )
        .await
    }

    /// The repositories on GitHub that have runs.
    pub async fn repositories(&self) -> Result<Vec<RepoName>> {
        // It skips through the index from name to name, where DISTINCT would read every run.
        let names = sqlx::query_scalar(
            "WITH RECURSIVE names (name) AS (
                 SELECT MIN(repository) FROM runs UNION ALL
                 SELECT (SELECT MIN(repository) FROM runs WHERE repository > name) FROM names WHERE name IS NOT NULL
             ) SELECT name FROM names WHERE name IS NOT NULL",
        );
        let names: Vec<String> = names.fetch_all(&mut *self.connect().await?).await?;
        Ok(names.into_iter().flat_map(RepoName::try_from).collect())
    }
}
