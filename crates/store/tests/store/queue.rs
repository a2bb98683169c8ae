//! Transitions, owners, and who is next.

use futures::future::join_all;
use pullwright_protocol::Wait;
use pullwright_store::{JobQueue, StoreError};

use crate::*;

#[tokio::test]
async fn a_transition_from_a_run_that_has_moved_on_writes_nothing() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let id = create(&store, &change(1)).await;
        let stale = read(&store, &id).await;
        let lease = take(&store, &id).await.unwrap();

        let cancel = Transition {
            events: vec![Event::Cancelled],
            ..ended()
        };
        let is_applied = store
            .apply(&stale, &cancel, &[Write::Guidance("Stop".into())])
            .await;

        assert!(!is_applied.unwrap());
        assert_eq!(read(&store, &id).await.phase, running());
        assert_eq!(store.last_seq(&id).await.unwrap(), 1);
        assert!(
            lease
                .guidance(pullwright_protocol::AttemptId::FIRST, 0)
                .await
                .unwrap()
                .is_empty()
        );
    }
}

#[tokio::test]
async fn an_owner_can_no_longer_write_once_its_run_is_released_or_taken_over() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let id = create(&store, &change(1)).await;
        let is_lost = async |lease: &Lease| {
            matches!(lease.emit(Event::note("Mine")).await, Err(StoreError::Lost))
        };
        let first = take(&store, &id).await.unwrap();
        assert!(!is_lost(&first).await);

        apply(&store, &id, to(queued(), Handover::Requeue), &[]).await;
        assert!(is_lost(&first).await);
        // The same process, in a new epoch.
        let second = take(&store, &id).await.unwrap();
        assert!(is_lost(&first).await && !is_lost(&second).await);
        apply(&store, &id, ended(), &[]).await;
        assert!(is_lost(&second).await);
    }
}

#[tokio::test]
async fn a_terminals_run_is_for_no_worker() {
    for database in Database::both().await {
        let terminal = database.open(Role::Terminal).await;
        let server = database.open(Role::Server).await;
        let id = create(&terminal, &spec("widgets", 1, "free", "change")).await;

        assert!(take(&server, &id).await.is_none());
        assert!(take(&terminal, &id).await.is_some());
    }
}

#[tokio::test]
async fn a_run_waits_for_those_before_it_as_its_thread_order_says() {
    let waiting = || {
        to(
            Phase::Waiting {
                on: Wait::Solution,
                after_fault: false,
            },
            Handover::Release,
        )
    };
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        for (number, order, purpose, passes_a_waiting_run) in [
            (1, "after_approval", "change", false),
            (2, "after_approval", "review", true),
            (3, "after_work", "change", true),
        ] {
            let first = create(&store, &spec("widgets", number, order, "change")).await;
            let second = create(&store, &spec("widgets", number, order, purpose)).await;
            if purpose == "change" {
                assert!(take(&store, &second).await.is_none(), "{order}");
            }
            take(&store, &first).await.unwrap();
            assert!(take(&store, &second).await.is_none(), "{order} {purpose}");

            apply(&store, &first, waiting(), &[]).await;
            assert_eq!(
                take(&store, &second).await.is_some(),
                passes_a_waiting_run,
                "{order} {purpose}"
            );
            apply(&store, &first, ended(), &[]).await;
            assert!(passes_a_waiting_run || take(&store, &second).await.is_some());
        }
    }
}

#[tokio::test]
async fn of_runs_in_one_thread_that_are_ready_together_only_one_is_taken() {
    for database in Database::both().await {
        let stores = [
            database.open(Role::Server).await,
            database.open(Role::Server).await,
        ];
        for number in 1..=20 {
            let change = create(&stores[0], &change(number)).await;
            let review = create(
                &stores[0],
                &spec("widgets", number, "after_approval", "review"),
            )
            .await;

            let taken = join_all([take(&stores[0], &change), take(&stores[1], &review)]).await;

            assert_eq!(taken.iter().flatten().count(), 1, "{}", database.url);
        }
    }
}

#[tokio::test]
async fn repositories_take_turns_and_publishing_has_its_own_line() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let mut ids = Vec::new();
        for (number, name) in (1..).zip(["busy", "busy", "busy", "quiet"]) {
            ids.push(create(&store, &spec(name, number, "after_work", "change")).await);
        }
        let stage = Stage::Publishing(Box::default());
        apply(
            &store,
            &ids[2],
            to(Phase::Queued { stage, crashes: 0 }, Handover::Enqueue),
            &[],
        )
        .await;
        // On PostgreSQL, a worker looks only for the runs on its own folders.
        if let Some(machine) = store.machine() {
            assert!(store.next_ready(JobQueue::Work).await.unwrap().is_none());
            database
                .sql(&format!("UPDATE runs SET machine = '{machine}'"))
                .await;
        }

        let mut order = Vec::new();
        while let Some(run) = store.next_ready(JobQueue::Work).await.unwrap() {
            take(&store, &run.id).await.unwrap();
            order.push(ids.iter().position(|id| *id == run.id).unwrap());
        }

        assert_eq!(order, [0, 3, 1]);
        assert_eq!(
            store
                .next_ready(JobQueue::Publish)
                .await
                .unwrap()
                .unwrap()
                .id,
            ids[2]
        );
    }
}

#[tokio::test]
async fn a_silent_owner_is_dead_soon_where_its_process_has_gone_and_late_where_it_has_not() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let id = create(&store, &change(1)).await;
        take(&store, &id).await.unwrap();
        let lives_after = async |seconds: u32| {
            database
                .sql(&format!(
                    "UPDATE runs SET seen_at = (SELECT now FROM clock) - {seconds}000"
                ))
                .await;
            store.owner_lives(&read(&store, &id).await).await.unwrap()
        };
        assert!(lives_after(10).await && !lives_after(31).await);

        // No process has this id.
        database
            .sql("UPDATE runs SET owner = 'gone', owner_pid = 4194305")
            .await;

        assert!(lives_after(0).await && !lives_after(5).await);
        assert_eq!(store.silent_runs().await.unwrap().len(), 1);
    }
}
