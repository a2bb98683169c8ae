//! Ten times the turns, the files and the comments.

use fake_model::{call, say};
use serde_json::json;

use crate::{cost_of, median, sandbox::seconds, world::*};

const TASK: [&str; 4] = ["fix", "--task", "Go", "--yes"];

pub async fn turns() {
    for turns in [20, 200] {
        let mut world = World::new().await;
        world.set("PULLWRIGHT_MAX_TURNS", 1000);
        let one_run = (0..turns)
            .map(|turn| sh(format!("echo {turn} | tee -a port.txt")).tokens(10, 1))
            .chain([submit()]);
        world
            .model
            .script(std::iter::repeat_n(one_run, crate::REPEATS).flatten());
        println!("{turns} turns: {}", cost_of(&world, &TASK).await);
    }
}

pub async fn files() {
    for files in [10_000, 100_000] {
        let world = World::empty().await;
        let names = Vec::from_iter(
            (0..files).map(|nth| (format!("{}/{nth}.txt", nth / 100), format!("line {nth}\n"))),
        );
        let (repo, issue) = world.widgets();
        repo.commit(
            "trunk",
            "Add many",
            &Vec::from_iter(names.iter().map(|(name, text)| (&**name, &**text))),
        );
        let read = |nth: usize| call("read_file", json!({"path": format!("0/{nth}.txt")}));
        let edit = |nth: usize| sh(format!("echo {nth} >> 0/0.txt"));
        let turns = (0..50).map(read).chain((0..50).map(edit));
        world.model.script(turns.chain([submit()]));
        let calls = world
            .json(&["fix", &issue.url()])
            .await
            .exits(3)
            .all("tool_call");
        let [reading, editing] = [&calls[..50], &calls[50..]].map(|calls| {
            let gaps = calls.windows(2).map(|pair| seconds(&pair[0], &pair[1]));
            median(gaps.collect()) * 1000.0
        });

        world.count_to_two(Default::default());
        let cost = cost_of(&world, &["fix", "acme/widgets#7", "--yes"]).await;
        println!(
            "{files} files: {cost}; a turn that reads takes {reading:.1} ms, and one that edits {editing:.1} ms"
        );
    }
}

pub async fn diff() {
    for megabytes in [5, 50] {
        let world = World::new().await;
        // Five files of long lines, so that the solution is not held for its size.
        let make = format!(
            "for name in a b c d e; do head -c {}000 /dev/urandom | base64 -w 2000 > $name.txt; done",
            megabytes * 150
        );
        world.model.respond(move |request| match request.results().len() {
            0 => sh(&make),
            _ => call("submit", json!({"title": "Add", "summary": "", "commit_message": "", "test_command": "true"})),
        });
        println!("a diff of {megabytes} MB: {}", cost_of(&world, &TASK).await);
    }
}

pub async fn comments() {
    for comments in [200, 2000] {
        let world = World::empty().await;
        let issue = world.widgets().1;
        let words = "It *still* fails for `me`. ".repeat(20);
        for _ in 0..comments {
            issue.comment("bob", &words);
        }
        world.model.respond(|_| say("Read."));
        println!(
            "{comments} comments: {}",
            cost_of(&world, &["fix", &issue.url()]).await
        );
    }
}
