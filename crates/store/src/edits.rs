//! A person's edits to the words of a solution, kept with its run.

use pullwright_protocol::{Edits, RunId, StoredEdits};
use serde::Serialize;
use sqlx::FromRow;

use crate::{
    Result, Store,
    encoding::{from_optional_json, to_json},
};

#[derive(FromRow)]
struct EditsRow {
    version: i64,
    title: Option<String>,
    summary: Option<String>,
    commit_message: Option<String>,
    branch: Option<String>,
    draft: Option<String>,
}

impl Store {
    pub async fn edits(&self, id: &RunId) -> Result<StoredEdits> {
        let query = sqlx::query("SELECT * FROM edits WHERE run_id = $1").bind(id.as_str());
        let Some::<EditsRow>(row) = self.row(query).await? else {
            return Ok(StoredEdits::default());
        };
        let fields = Edits {
            title: from_optional_json(row.title)?,
            summary: from_optional_json(row.summary)?,
            commit_message: from_optional_json(row.commit_message)?,
            branch: from_optional_json(row.branch)?,
            draft: from_optional_json(row.draft)?,
        };
        Ok(StoredEdits {
            version: row.version,
            fields,
        })
    }

    /// Stores the fields that are given. The others stay, so two tabs that edit different ones lose nothing.
    pub async fn save_edits(&self, id: &RunId, edits: &Edits) -> Result<()> {
        let save = sqlx::query(
            "INSERT INTO edits (run_id, version, title, summary, commit_message, branch, draft)
             VALUES ($1, 1, $2, $3, $4, $5, $6)
             ON CONFLICT (run_id) DO UPDATE SET
                 version = edits.version + 1,
                 title = COALESCE($2, edits.title),
                 summary = COALESCE($3, edits.summary),
                 commit_message = COALESCE($4, edits.commit_message),
                 branch = COALESCE($5, edits.branch),
                 draft = COALESCE($6, edits.draft)",
        )
        .bind(id.as_str())
        .bind(column(&edits.title)?)
        .bind(column(&edits.summary)?)
        .bind(column(&edits.commit_message)?)
        .bind(column(&edits.branch)?)
        .bind(column(&edits.draft)?);
        self.execute(save).await?;
        Ok(())
    }
}

fn column(field: &Option<impl Serialize>) -> Result<Option<String>> {
    field.as_ref().map(to_json).transpose()
}
