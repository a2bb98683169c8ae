//! apalis, on PostgreSQL.

use std::future::pending;

use pullwright_store::{Job, JobQueue};
use tokio::{
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use crate::*;

/// A worker that passes on each job that it fetches, and then holds it for good.
async fn worker(database: &Database, limit: usize) -> (JoinHandle<()>, UnboundedReceiver<Job>) {
    let store = database.open(Role::Server).await;
    let (fetched, jobs) = unbounded_channel();
    let hold = move |job| {
        fetched.send(job).unwrap();
        pending()
    };
    let work = async move {
        store
            .handle_jobs(JobQueue::Work, limit, &CancellationToken::new(), hold)
            .await
    };
    (tokio::spawn(work), jobs)
}

#[tokio::test]
async fn each_ready_run_gets_one_job_and_a_dead_workers_job_goes_to_another() {
    let database = Database::postgres().await;
    let store = database.open(Role::Server).await;
    let first = create(&store, &change(1)).await;
    let behind = create(&store, &change(1)).await;
    let other = create(&store, &change(2)).await;
    store.dispatch().await.unwrap();
    store.dispatch().await.unwrap();

    let (doomed, mut its_jobs) = worker(&database, 1).await;
    assert_eq!(its_jobs.recv().await.unwrap().run, first);
    let (_survivor, mut jobs) = worker(&database, 9).await;
    assert_eq!(jobs.recv().await.unwrap().run, other);
    take(&store, &first).await.unwrap();
    doomed.abort();

    let again = jobs.recv().await.unwrap();
    assert!(again.run == first && again.is_for(&read(&store, &first).await));
    apply(&store, &first, ended(), &[]).await;
    assert!(!again.is_for(&read(&store, &first).await));
    store.dispatch().await.unwrap();
    assert_eq!(jobs.recv().await.unwrap().run, behind);
    assert!(its_jobs.try_recv().is_err());
}

#[tokio::test]
async fn a_job_comes_again_after_its_worker_has_lost_its_connection() {
    let database = Database::postgres().await;
    let store = database.open(Role::Server).await;
    let id = create(&store, &change(1)).await;
    store.dispatch().await.unwrap();
    let (fetched, mut jobs) = unbounded_channel();
    let dropped = CancellationToken::new();
    let on_drop = dropped.clone();
    let hold = move |job: Job| {
        fetched.send(job).unwrap();
        let guard = on_drop.clone().drop_guard();
        async move {
            let _held = guard;
            pending().await
        }
    };
    let stopping = CancellationToken::new();
    tokio::spawn(async move { store.handle_jobs(JobQueue::Work, 9, &stopping, hold).await });
    assert_eq!(jobs.recv().await.unwrap().run, id);

    // A cut that falls as a connection goes back to its pool is mended there, and the worker keeps its job.
    let cut_off = "SELECT pg_terminate_backend(pid)::text FROM pg_stat_activity
                   WHERE datname = current_database() AND pid <> pg_backend_pid()";
    while !dropped.is_cancelled() {
        database.sql(cut_off).await;
        let _ = tokio::time::timeout(std::time::Duration::from_secs(2), dropped.cancelled()).await;
    }

    let again = tokio::time::timeout(std::time::Duration::from_secs(60), jobs.recv()).await;
    assert_eq!(again.unwrap().unwrap().run, id);
}

#[tokio::test]
async fn finished_jobs_and_dead_workers_are_deleted_and_the_others_stay() {
    let database = Database::postgres().await;
    let store = database.open(Role::Server).await;
    create(&store, &change(1)).await;
    store.dispatch().await.unwrap();

    let stopping = CancellationToken::new();
    let finish_jobs = store.handle_jobs(JobQueue::Work, 1, &stopping, |_| async {});
    let statuses = || database.sql("SELECT status FROM apalis.jobs");
    let is_done = async {
        while statuses().await != ["Done"] {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = finish_jobs => unreachable!(),
        () = is_done => {}
    }
    create(&store, &change(2)).await;
    store.dispatch().await.unwrap();

    let workers = || database.sql("SELECT id FROM apalis.workers");
    store.delete_old_records().await.unwrap();
    assert_eq!(statuses().await, ["Pending"]);
    assert_eq!(workers().await.len(), 1);

    database
        .sql("UPDATE apalis.workers SET last_seen = now() - INTERVAL '2 days'")
        .await;
    store.delete_old_records().await.unwrap();
    assert!(workers().await.is_empty());
}
