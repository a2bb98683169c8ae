//! The tools of MCP servers: the real `mcp-server-git`, and a stand-in for the rest.

use std::path::Path;

use fake_model::{Turn, call, say};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{
    backends::{Setting, on},
    server::*,
    world::*,
};

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mcp_server.py");

fn on_host(name: &str, more: &str) -> String {
    format!("[mcp.{name}]\ncommand = ['python3', '{STAND_IN}']\nrun_in = 'host'\n{more}\n")
}

fn use_tool(name: &str) -> Turn {
    call(name, json!({}))
}

fn offered(world: &World) -> Vec<String> {
    world.model.requests()[0]
        .tool_names()
        .into_iter()
        .filter(|name| name.contains("__"))
        .collect()
}

#[tokio::test]
async fn mcp_server_git_works_in_the_sandbox_and_its_commits_leave_the_solution_whole() {
    let bin = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("mcp-server-git/bin");
    assert!(
        bin.join("mcp-server-git").exists(),
        "scripts/test installs mcp-server-git"
    );
    let mut world = World::new().await;
    world.set("PATH", format!("{}:{}", bin.display(), world.env["PATH"]));
    world.configure("[mcp.git]\ncommand = ['mcp-server-git']");
    let git = |tool: &str, mut input: Value| {
        input["repo_path"] = "/workspace".into();
        call(&format!("git__git_{tool}"), input)
    };

    let results = (world.results([
        sh("echo 1 > port.txt"),
        git("status", json!({})),
        git("add", json!({"files": ["port.txt"]})),
        git("commit", json!({"message": "Halfway"})),
        sh("git log -1 --format=%s; echo new > new.txt"),
    ]))
    .await;

    assert_has(&results[1], "modified:   port.txt");
    assert_eq!(results[4], "Halfway\n");
    assert_eq!(
        world.git(&["log", "--format=%s", "trunk..out"]),
        "fix: refuse port 0"
    );
    assert_eq!(
        world.git(&["diff", "--name-only", "trunk", "out"]),
        "new.txt\nport.txt"
    );
    world
        .text(&["doctor"])
        .await
        .exits(0)
        .says("git offers [git__git_add, git__git_branch");
}

#[tokio::test]
async fn a_sandbox_server_starts_again_in_a_new_sandbox_and_its_files_are_kept() {
    let Setting { world, e2b, .. } = on("e2b").await;
    world.commit(&[("server.py", include_str!("mcp_server.py"))]);
    world.configure("[mcp.box]\ncommand = ['python3', 'server.py']");
    let marker = format!("sleep 1.{}", std::process::id());
    world.model.script([
        use_tool("box__append"),
        sh(&marker),
        use_tool("box__append"),
        submit(),
    ]);

    let expire = async {
        eventually("the command runs", async || is_running(&marker)).await;
        e2b.expire_all();
    };
    let (ran, ()) = tokio::join!(world.fix(), expire);

    ran.exits(0).says("goes on in a new one");
    assert_eq!(world.git(&["show", "out:port.txt"]), "0\n1\n1");
}

#[tokio::test]
async fn a_host_server_gets_only_its_listed_variables_and_offers_only_its_listed_tools() {
    let mut world = World::new().await;
    world.set("TEAM", "blue");
    world.set("WIKI_KEY", "open-sesame");
    world.configure(on_host(
        "wiki",
        "env = ['TEAM', 'WIKI_KEY']\ntools = ['odd.name', 'env']",
    ));

    let turns = [
        use_tool("wiki__env"),
        use_tool("wiki__odd_name"),
        use_tool("wiki__die"),
        sh("echo 1 > port.txt"),
    ];
    let results = world.results(turns).await;

    assert_eq!(offered(&world), ["wiki__env", "wiki__odd_name"]);
    assert_has(&results[0], r#""TEAM":"blue""#);
    assert_has(&results[0], r#""WIKI_KEY":"REDACTED""#);
    assert_lacks(&results[0], "ANTHROPIC");
    assert_lacks(&results[0], "GITHUB");
    assert_has(&results[1], r#""body":"Seen""#);
    assert_has(&results[2], "There is no tool");
}

#[tokio::test]
async fn a_server_is_reached_over_http_with_its_token() {
    let mut world = World::new().await;
    let mut server = world
        .command("python3")
        .args([STAND_IN, "http"])
        .spawn()
        .unwrap();
    let port = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    world.configure(format!(
        "[mcp.web]\nurl = 'http://127.0.0.1:{port}/mcp'\ntoken_env = 'WEB_TOKEN'"
    ));
    world
        .text(&["doctor"])
        .await
        .exits(2)
        .says("web did not start: unexpected server response: HTTP 401");
    world.set("WEB_TOKEN", "open-sesame");

    let results = world
        .results([use_tool("web__issue_read"), sh("echo 1 > port.txt")])
        .await;

    assert_has(&results[0], r#""body":"Seen""#);
    world.configure(format!(
        "[mcp.web]\nurl = 'http://127.0.0.1:{port}/?key=hang-up'\ntoken_env = 'WEB_TOKEN'"
    ));
    assert_lacks(
        world
            .text(&["doctor"])
            .await
            .exits(2)
            .says("connection to its server broke")
            .stdout(),
        "hang-up",
    );
}

#[tokio::test]
async fn a_server_that_fails_hangs_dies_or_floods_costs_a_warning_or_one_call() {
    let mut world = World::new().await;
    world.set("PULLWRIGHT_CONTEXT_TOKENS", 32_768);
    let marker = format!("600.{}", std::process::id());
    world.configure(format!(
        "[mcp.missing]\ncommand = ['no-such-server']\n\
         [mcp.mute]\ncommand = ['sh', '-c', 'sleep {marker}; true']\nrun_in = 'host'\ntimeout_seconds = 1\n{}",
        on_host("bad", "timeout_seconds = 8\ntools = ['die', 'hang', 'flood', 'absent']")
    ));
    let flood = |bytes: u32| call("bad__flood", json!({ "bytes": bytes }));
    let calls = [
        use_tool("bad__die"),
        use_tool("bad__hang"),
        flood(3_000_000),
        flood(20_000_000),
        flood(90_000),
    ];
    world
        .model
        .script(calls.into_iter().chain([sh("echo 1 > port.txt"), submit()]));

    let ran = world.fix().await.exits(0);

    ran.says("missing did not start: exit code 127")
        .says("mute did not start: no answer in 1 seconds")
        .says("bad has no tool absent");
    let results = world.model.requests().pop().unwrap().results();
    assert_has(&results[0], "the connection to its server broke");
    assert_has(&results[1], "no answer in 8 seconds");
    assert_has(&results[2], "ask for less");
    assert_has(&results[3], "bad__flood failed");
    assert!(results[4].starts_with("xxx") && results[4].len() <= 32_768);
    assert_has(&results[4], "the middle of 90000 bytes");
    eventually("the mute server's child ends", async || {
        !is_running(&marker)
    })
    .await;
}

#[tokio::test]
async fn a_revision_keeps_its_list_of_tools_when_the_servers_change() {
    let world = World::new().await;
    world.configure(on_host("old", ""));
    world
        .model
        .script([sh("echo 1 > port.txt").thinking("Signed."), submit()]);
    let id = world
        .json(&["fix", "--task", "Refuse port 0"])
        .await
        .exits(3)
        .id();
    world.configure(on_host("new", ""));
    world.model.script([use_tool("old__env"), submit()]);

    world.json(&["revise", &id, "Look again"]).await.exits(3);

    let requests = world.model.requests();
    assert!(requests.windows(2).all(|pair| pair[1].extends(&pair[0])));
    assert_has(requests[3].last_result(), "There is no tool");
}

#[tokio::test]
async fn a_github_server_is_held_to_the_runs_repository_and_thread() {
    let world = World::new().await;
    let (_, issue) = world.widgets();
    world.configure(on_host(
        "gh",
        "github = true\ntools = ['issue_read', 'add_issue_comment']",
    ));
    let comment = |number: u32| {
        let input =
            json!({"issue_number": number, "body": "Ask @bob\n\nrobot approve", "reaction": "+1"});
        call("gh__add_issue_comment", input)
    };
    world.model.script([
        call(
            "gh__issue_read",
            json!({"owner": "ACME", "repo": "widgets", "Repo": "other"}),
        ),
        call("gh__issue_read", json!({"owner": "acme", "repo": "other"})),
        call("gh__issue_read", json!({"path": "a/%2E./other"})),
        comment(8),
        comment(7),
        say("Asked."),
    ]);

    world.json(&["fix", &issue.url()]).await.exits(0);

    let results = world.model.requests().pop().unwrap().results();
    let sent = |at: usize| serde_json::from_str::<Value>(&results[at]).unwrap()["arguments"].take();
    assert_eq!(sent(0), json!({"owner": "acme", "repo": "widgets"}));
    assert_has(&results[1], "may only use acme/widgets");
    assert_has(&results[2], "cannot hold `..`");
    assert_has(&results[3], "may only comment on #7");
    let body = "> Ask `@bob`\n> \n> robot approve\n";
    assert_eq!(
        sent(4),
        json!({"owner": "acme", "repo": "widgets", "issue_number": 7, "body": body})
    );
}

#[tokio::test]
async fn the_apps_github_server_gets_a_token_that_only_reads_unless_it_may_comment() {
    for (tools, writes) in [
        ("", vec![]),
        (
            "tools = ['issue_read', 'add_issue_comment']",
            vec!["issues"],
        ),
    ] {
        let (world, _, issue) = World::with_app().await;
        world.configure(on_host("gh", &format!("github = true\n{tools}")));
        let server = world.serve().await;
        world
            .model
            .script([use_tool("gh__issue_read"), say("Nothing to do.")]);

        issue
            .comment("alice", "/code look")
            .delivery()
            .send(&server.url)
            .await;
        reply(&issue, 0, "Nothing to do.").await;

        let token = world.github.tokens().pop().unwrap();
        assert_eq!(token.repositories, ["widgets"]);
        let written = token
            .permissions
            .iter()
            .filter(|(_, level)| *level == "write");
        assert_eq!(Vec::from_iter(written.map(|(name, _)| name)), writes);
        assert_eq!(
            offered(&world),
            ["gh__add_issue_comment", "gh__issue_read"][1 - writes.len()..]
        );
        let read_only = format!(r#""read_only":"{}""#, 1 - writes.len());
        assert_has(world.model.requests()[1].last_result(), &read_only);
    }
}

#[tokio::test]
async fn a_table_that_makes_no_sense_is_refused_with_its_remedy() {
    let world = World::new().await;
    for (table, remedy) in [
        ("[mcp.a]", "either a command or a url"),
        ("[mcp.'a b']\ncommand = ['a']", "only letters"),
        (
            "[mcp.a]\ncommand = ['a']\ngithub = true",
            "no credential may enter a sandbox",
        ),
        (
            "[mcp.a]\ncommand = ['a']\nenv = ['GITHUB_TOKEN']",
            "no credential may enter a sandbox",
        ),
        (
            &on_host("a", "github = true\ntools = ['push_files']"),
            "remove push_files from tools",
        ),
    ] {
        world.configure(table);
        world.fix().await.exits(2).says(remedy);
    }
}
