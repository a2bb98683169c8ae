//! The store by itself. Every test runs on SQLite and on the PostgreSQL that `scripts/test` starts.

mod candidates;
mod inbox;
mod jobs;
mod queue;
mod search;
mod upgrade;

use pullwright_protocol::{Actor, End, Event, Order, Phase, RunId, RunSpec, Stage};
use pullwright_store::{Asker, Handover, Lease, Role, Run, Store, Transition, Write};
use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;

/// An empty database.
struct Database {
    url: String,
    home: TempDir,
}

impl Database {
    async fn both() -> [Self; 2] {
        let home = TempDir::new().unwrap();
        let url = format!("sqlite://{}/store.db?mode=rwc", home.path().display());
        [Self { url, home }, Self::postgres().await]
    }

    async fn postgres() -> Self {
        let socket =
            std::env::var("PULLWRIGHT_TEST_POSTGRES").expect("run this through scripts/test");
        let on = |name: &str| Self {
            url: format!("postgres://pullwright@localhost/{name}?host={socket}"),
            home: TempDir::new().unwrap(),
        };
        let name = format!("store_{}", fastrand::u64(..));
        on("postgres").sql(&format!("CREATE DATABASE {name}")).await;
        on(&name)
    }

    /// The store, as one more process has it.
    async fn open(&self, role: Role) -> Store {
        Store::open(&self.url, self.home.path(), role)
            .await
            .unwrap()
    }

    async fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        AnyConnection::connect(&self.url).await.unwrap()
    }

    /// The first column of each row, which must be text.
    async fn sql(&self, sql: &str) -> Vec<String> {
        let mut connection = self.connect().await;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql))
            .fetch_all(&mut connection)
            .await
            .unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    }
}

/// A run on `acme/NAME`, and on its issue `number`.
fn spec(name: &str, number: u32, thread_order: &str, purpose: &str) -> RunSpec {
    let repo = format!("acme/{name}");
    serde_json::from_value(json!({
        "door": "app", "repository": {"github": repo}, "issue": {"repo": repo, "number": number},
        "purpose": purpose, "publish": {}, "provider": "anthropic", "model": "any", "sandbox": "local",
        "policy": {"thread_order": thread_order},
    }))
    .unwrap()
}

fn change(number: u32) -> RunSpec {
    spec("widgets", number, "after_approval", "change")
}

fn to(phase: Phase, handover: Handover) -> Transition {
    Transition {
        phase,
        handover,
        events: Vec::new(),
    }
}

fn queued() -> Phase {
    Phase::Queued {
        stage: Stage::Working(Order::default()),
        crashes: 0,
    }
}

fn running() -> Phase {
    Phase::Running {
        stage: Stage::Working(Order::default()),
        crashes: 0,
    }
}

fn ended() -> Transition {
    to(Phase::Ended(End::Published), Handover::Release)
}

async fn create(store: &Store, spec: &RunSpec) -> RunId {
    // Runs are ordered by the millisecond in which they were made.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    let first = Transition {
        events: vec![Event::Queued],
        ..to(queued(), Handover::Enqueue)
    };
    let asker = Asker {
        actor: Actor::App,
        cause: None,
        key: None,
    };
    store
        .create(spec, "A title", &asker, &first, &[])
        .await
        .unwrap()
}

async fn read(store: &Store, id: &RunId) -> Run {
    store.run(id).await.unwrap()
}

/// Applies a transition to the run as it is now.
async fn apply(store: &Store, id: &RunId, next: Transition, writes: &[Write]) {
    assert!(
        store
            .apply(&read(store, id).await, &next, writes)
            .await
            .unwrap()
    );
}

async fn take(store: &Store, id: &RunId) -> Option<Lease> {
    let run = read(store, id).await;
    let is_taken = store
        .apply(&run, &to(running(), Handover::Take), &[])
        .await
        .unwrap();
    is_taken.then(|| store.lease(&run))
}
