//! Rows from before phases were stored, in the combinations that the committed databases lack.

use pullwright_protocol::{
    Approval, AttemptId, Door, Publication, Purpose, Revision, SandboxKind, ThreadOrder, Wait,
};

use crate::*;

/// Words that look like the JSON around them, with a NUL, which PostgreSQL's JSON functions refuse.
const WORDS: &str = "\0 é \"approved\":true,\"after\":1}} \"purpose\":\"review\" 100%";

/// Makes the tables as they were.
async fn make_old_tables(database: &Database) {
    let (tables, version) = if database.url.starts_with("sqlite") {
        (sqlx::migrate!("migrations/sqlite"), 3)
    } else {
        (sqlx::migrate!("migrations/postgres"), 2)
    };
    tables
        .run_to(version, &mut database.connect().await)
        .await
        .unwrap();
}

/// Adds a run as it was stored. Its conversation has `entries` entries.
async fn add_old_run(
    database: &Database,
    id: &str,
    state: &str,
    order: &serde_json::Value,
    entries: usize,
) {
    let request = json!({
        "door": "app", "repository": {"github": "acme/widgets"}, "issue": null, "task": WORDS, "frozen_at": null,
        "head": null, "publish": {"tree": null, "review": null, "draft": true}, "purpose": "change", "sender": null,
    });
    let crew = json!({"provider": "codex", "model": "any", "sandbox": "e2b", "github": null});
    let usage = json!({"input_tokens": 0, "cached_tokens": 0, "output_tokens": 0});
    let mut sql = format!(
        r#"INSERT INTO runs (id, created_at, state, title, request, crew, usage, repository, door, latest_order, actor,
                             attempt, seen_at, crashes)
           VALUES ('{id}', 1, '{state}', '', '{request}', '{crew}', '{usage}', 'acme/widgets', '"app"', '{order}',
                   '"app"', 1, 1, 2);"#
    );
    for seq in 1..=entries {
        sql += &format!("INSERT INTO conversation VALUES ('{id}', {seq}, '{seq}');");
    }
    database.sql(&sql).await;
}

#[tokio::test]
async fn every_state_and_order_becomes_its_phase() {
    let order = |approved| Order {
        approved,
        ..Order::default()
    };
    let preparing = |approved, text: Option<&str>| Stage::Preparing {
        order: order(approved),
        revision: text.map(|text| Revision::Changes(text.into())),
    };
    let start = |approved| json!({"start": {"approved": approved}});
    let revise =
        |approved, after| json!({"revise": {"text": WORDS, "approved": approved, "after": after}});
    let publish = json!({"publish": {"tree": null, "branch": "out", "title": WORDS}});
    let approval = Approval {
        branch: Some("out".into()),
        title: Some(WORDS.into()),
        ..Approval::default()
    };
    let publishing = Stage::Publishing(Box::new(Publication {
        approval,
        ..Publication::default()
    }));
    let in_line = |stage| Phase::Queued { stage, crashes: 2 };
    let at_work = |stage| Phase::Running { stage, crashes: 2 };
    let cases = [
        ("queued", start(true), 0, in_line(preparing(true, None))),
        ("working", start(false), 0, at_work(preparing(false, None))),
        (
            "working",
            start(true),
            1,
            at_work(Stage::Working(order(true))),
        ),
        (
            "queued",
            revise(false, 12),
            12,
            in_line(preparing(false, Some(WORDS))),
        ),
        (
            "working",
            revise(true, 2),
            2,
            at_work(preparing(true, Some(WORDS))),
        ),
        (
            "working",
            revise(false, 2),
            12,
            at_work(Stage::Working(order(false))),
        ),
        (
            "working",
            revise(false, 0),
            1,
            at_work(Stage::Working(order(false))),
        ),
        ("queued", publish.clone(), 1, in_line(publishing.clone())),
        ("working", publish.clone(), 1, at_work(publishing)),
        (
            "waiting",
            publish.clone(),
            1,
            Phase::Waiting {
                on: Wait::Solution,
                after_fault: false,
            },
        ),
        ("done", publish, 1, Phase::Ended(End::Published)),
        ("done", revise(true, 1), 2, Phase::Ended(End::Answered)),
        ("failed", start(true), 0, Phase::Ended(End::Failed)),
        ("cancelled", start(true), 0, Phase::Ended(End::Cancelled)),
    ];
    for database in Database::both().await {
        make_old_tables(&database).await;
        for (id, (state, order, entries, _)) in cases.iter().enumerate() {
            add_old_run(&database, &id.to_string(), state, order, *entries).await;
        }

        let store = database.open(Role::Server).await;

        for (id, (.., phase)) in cases.iter().enumerate() {
            let Run {
                spec, phase: found, ..
            } = read(&store, &id.to_string().parse().unwrap()).await;
            assert_eq!(found, *phase);
            assert_eq!(
                (spec.task.unwrap(), spec.publish.draft),
                (WORDS.into(), Some(true))
            );
            assert_eq!(
                (spec.door, spec.purpose, spec.sandbox),
                (Door::App, Purpose::Change, SandboxKind::E2b)
            );
            assert_eq!(spec.policy.thread_order, ThreadOrder::AfterApproval);
        }
        assert_eq!(
            database
                .sql("SELECT DISTINCT purpose || ' ' || door FROM runs")
                .await,
            ["change app"]
        );
    }
}

#[tokio::test]
async fn what_was_used_and_counted_is_carried_over() {
    let usage = |tokens| json!({"type": "usage", "input_tokens": tokens, "cached_tokens": 0, "output_tokens": 0});
    let waits = json!({"type": "status", "step": "waiting_confirm"});
    let journal = [
        usage(5),
        usage(10),
        waits,
        usage(20),
        json!({"type": "proof"}),
        usage(30),
        usage(40),
    ];
    for database in Database::both().await {
        make_old_tables(&database).await;
        add_old_run(
            &database,
            "a",
            "queued",
            &json!({"start": {"approved": false}}),
            1,
        )
        .await;
        for (seq, record) in (1..).zip(&journal) {
            database
                .sql(&format!(
                    "INSERT INTO journal VALUES ('a', {seq}, '{record}')"
                ))
                .await;
        }
        let now = chrono::Utc::now();
        let (day, micros) = (now.date_naive(), now.timestamp_micros());
        database
            .sql(&format!(
                r#"INSERT INTO spending VALUES ('{day}', 1500000);
                   INSERT INTO tallies VALUES ('takeovers_total', '', 3);
                   INSERT INTO deliveries (guid, trigger_key, received_at, repository, thread, content, is_urgent, outcome)
                   VALUES ('a', 'a', {micros}, 'acme/widgets', '', '', 0, '"started"');"#
            ))
            .await;

        let store = database.open(Role::Server).await;

        let lease = take(&store, &"a".parse().unwrap()).await.unwrap();
        let used = lease.allowance(AttemptId::FIRST).await.unwrap();
        assert_eq!(
            (used.turns, used.repairs, used.usage_before.input_tokens),
            (3, 1, 10)
        );
        assert_eq!(store.spent_today().await.unwrap(), 1.5);
        assert_eq!(
            store
                .admitted_in_last_hour(&change(1).repository)
                .await
                .unwrap(),
            1
        );
        assert!(
            store
                .metrics()
                .await
                .unwrap()
                .contains("pullwright_takeovers_total 3\n")
        );
    }
}

#[tokio::test]
async fn a_new_sqlite_file_gets_the_tables_that_the_migrations_make() {
    let [database, _] = Database::both().await;
    let mut connection = database.connect().await;
    sqlx::migrate!("migrations/sqlite")
        .run(&mut connection)
        .await
        .unwrap();
    let list = "SELECT sql || ';' FROM sqlite_master
                WHERE sql IS NOT NULL AND name NOT IN ('_sqlx_migrations', 'sqlite_sequence') ORDER BY type <> 'table', rowid";
    let statements = database.sql(list).await.join("\n");
    let schema = format!("-- Generated from migrations/sqlite. Do not edit.\n{statements}\n");

    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/sqlite.sql");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == schema;
    assert!(
        is_current,
        "sqlite.sql is stale. Run this test with UPDATE_SCHEMA=1"
    );
}
