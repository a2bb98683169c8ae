//! Cost and verdicts, by day and by repository.

use std::collections::BTreeMap;

use chrono::{Days, NaiveTime, Utc};
use pullwright_protocol::{
    Usage, Verdict,
    api::{Overview, Tally},
};

use crate::{
    Result, Store,
    encoding::{from_json, from_millis, from_name},
};

const DAYS: usize = 30;
const MOST_REPOSITORIES: usize = 100;

impl Store {
    /// The sums of the runs that began in the last 30 days, today included.
    pub async fn overview(&self) -> Result<Overview> {
        let first_day = Utc::now().date_naive() - Days::new(DAYS as u64 - 1);
        let since = first_day.and_time(NaiveTime::MIN).and_utc();
        let query = sqlx::query(
            "SELECT created_at, repository, usage, verdict FROM runs WHERE created_at >= $1",
        );
        let rows: Vec<(i64, String, String, Option<String>)> =
            self.rows(query.bind(since.timestamp_millis())).await?;

        let mut total = named("Total");
        let mut days = BTreeMap::new();
        for day in first_day.iter_days().take(DAYS) {
            days.insert(day, named(day));
        }
        let mut repositories = BTreeMap::new();
        for (created_at, repository, usage, verdict) in rows {
            // Another machine's clock may be ahead of ours.
            let Some(day) = days.get_mut(&from_millis(created_at)?.date_naive()) else {
                continue;
            };
            let repository = repositories
                .entry(repository)
                .or_insert_with_key(|name| named(name));
            let usage = from_json(&usage)?;
            let verdict = verdict.map(from_name).transpose()?;
            for tally in [&mut total, day, repository] {
                add(tally, &usage, verdict);
            }
        }

        let mut repositories = Vec::from_iter(repositories.into_values());
        repositories.sort_by(|a, b| b.cost_usd.total_cmp(&a.cost_usd));
        repositories.truncate(MOST_REPOSITORIES);
        Ok(Overview {
            total,
            days: days.into_values().collect(),
            repositories,
        })
    }
}

fn named(name: impl ToString) -> Tally {
    Tally {
        name: name.to_string(),
        ..Tally::default()
    }
}

fn add(tally: &mut Tally, usage: &Usage, verdict: Option<Verdict>) {
    tally.runs += 1;
    match usage.cost_usd {
        Some(dollars) => tally.cost_usd += dollars,
        None if usage.input_tokens > 0 => tally.unpriced += 1,
        None => {}
    }
    let verdicts = &mut tally.verdicts;
    match verdict {
        Some(Verdict::Proven) => verdicts.proven += 1,
        Some(Verdict::Passing) => verdicts.passing += 1,
        Some(Verdict::Untested) => verdicts.untested += 1,
        Some(Verdict::Failing) => verdicts.failing += 1,
        None => verdicts.none += 1,
    }
}
