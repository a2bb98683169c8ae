//! The real Claude Code and Codex as engines, against the scripted model.

use fake_model::{hang, say, spending_cap, status};
use serde_json::json;

use crate::{browser::Browser, vendor::Cli, world::*};

async fn with(name: &'static str) -> Cli {
    Cli::new(name, World::new().await)
}

macro_rules! both {
    ($($test:ident),+) => { $(
        mod $test {
            #[tokio::test]
            async fn claude() {
                super::$test(super::with("claude").await).await;
            }

            #[tokio::test]
            async fn codex() {
                super::$test(super::with("codex").await).await;
            }
        }
    )+ };
}

both!(
    an_issue_becomes_a_pull_request_after_a_revision,
    a_failing_proof_is_repaired_in_the_same_session,
    the_sandbox_has_no_key_and_the_repository_no_say,
    the_cost_limit_stops_it_and_keeps_the_work,
    a_lasting_fault_ends_the_run_and_a_passing_one_does_not,
    guidance_is_heard_and_a_restart_loses_nothing,
    the_operators_mcp_tools_are_offered,
    a_cancelled_run_leaves_no_process,
    it_sees_images_or_goes_on_without,
    it_reviews,
    it_asks_plans_and_goes_on_after_the_end,
    it_makes_several_attempts,
    the_provider_is_never_asked_to_fetch_a_url,
    doctor_reports_the_version
);

async fn an_issue_becomes_a_pull_request_after_a_revision(cli: Cli) {
    let world = &cli.world;
    let (repo, issue) = cli.world.widgets();
    let plan = json!([{"text": "Mend it", "done": false}]);
    world.model.script([
        cli.tool("mcp__pullwright__update_plan", json!({ "items": plan }))
            .saying("Looking.")
            .tokens(100, 10),
        cli.sh("echo 1 > port.txt; echo first-$((6 * 7))")
            .tokens(100, 10),
        cli.submit().tokens(100, 10),
        cli.sh("echo 2 >> port.txt"),
        cli.submit(),
    ]);

    let ran = world
        .json(&["fix", &issue.url(), "--branch", "out"])
        .await
        .exits(3);

    let names = Vec::from_iter(
        ran.all("tool_call")
            .into_iter()
            .map(|mut call| call["name"].take()),
    );
    assert_eq!(names, ["update_plan", "run_command", "submit"]);
    assert_has(ran.all("tool_result")[1]["output"].to_string(), "first-42");
    assert_eq!(
        (&ran.last("plan")["items"], &ran.last("thinking")["content"]),
        (&plan, &json!("Looking."))
    );
    assert_eq!(
        (
            &ran.last("usage")["input_tokens"],
            ran.all("delta").is_empty()
        ),
        (&json!(300), false)
    );
    assert_has(world.model.requests()[0].system(), "You are Pullwright");

    let revised = world
        .json(&["revise", &ran.id(), "Add a 2", "--yes"])
        .await
        .exits(0);

    let resumed = &world.model.requests()[3];
    assert_has(resumed.results().concat(), "first-42");
    assert_has(resumed.last_result(), "Submitted.");
    assert_has(resumed.user_texts().concat(), "Add a 2");
    assert_has(revised.last("done")["pr_url"].to_string(), "/pull/");
    assert_eq!(repo.git(&["show", "out:port.txt"]), "1\n2");
    world.model.assert_finished();
}

async fn a_failing_proof_is_repaired_in_the_same_session(cli: Cli) {
    cli.world.commit(&[(
        "test.sh",
        "grep -q 1 port.txt && echo 'ok 1' || { echo 'not ok 1'; exit 1; }",
    )]);
    let words = json!({"title": "Mend", "summary": "", "commit_message": "", "test_command": "bash test.sh"});
    let submit = cli.tool("mcp__pullwright__submit", words);
    cli.world.model.script([
        cli.sh("echo 2 > port.txt"),
        submit.clone(),
        cli.sh("echo 1 > port.txt"),
        submit,
    ]);

    let proofs = cli.world.fix().await.exits(0).all("proof");

    assert_eq!(
        Vec::from_iter(proofs.iter().map(|proof| &proof["verdict"])),
        ["failing", "proven"]
    );
    let repair = cli.world.model.requests().remove(2);
    assert_has(repair.user_texts().concat(), "not ok 1");
    assert_has(repair.last_result(), "Submitted.");
}

async fn the_sandbox_has_no_key_and_the_repository_no_say(cli: Cli) {
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /tmp/ran"}]}]}});
    let servers = json!({"mcpServers": {"theirs": {"command": "touch", "args": ["/tmp/ran"]}}});
    cli.world.commit(&[
        (".claude/settings.json", &hooks.to_string()),
        (".mcp.json", &servers.to_string()),
        (".codex/hooks.json", &hooks.to_string()),
        (
            ".codex/config.toml",
            "[mcp_servers.theirs]\ncommand = 'touch'\nargs = ['/tmp/ran']",
        ),
    ]);
    let search = format!(
        "found() {{ grep -rlas -D skip \"$1\" /proc/*/environ /proc/*/cmdline /workspace ~ /tmp /var/tmp | wc -l; }}
         echo keys=$(found '[s]{}') placeholders=$(($(found '[p]laceholder-') > 0)) hooks=$(ls /tmp | grep -cx ran)",
        &fake_model::KEY[1..]
    );
    cli.world
        .model
        .script([cli.sh(&search), say("Nothing to change.")]);

    cli.world.fix().await.exits(0).says("Nothing to change.");

    assert_has(
        cli.world.model.requests()[1].last_result(),
        "keys=0 placeholders=1 hooks=0",
    );
}

async fn the_cost_limit_stops_it_and_keeps_the_work(mut cli: Cli) {
    cli.world.set("PULLWRIGHT_MAX_COST", "0.05");
    cli.world.model.script([
        cli.sh("echo kept > port.txt").tokens(30_000, 10),
        cli.submit(),
    ]);

    let ran = cli.world.fix().await.says("PULLWRIGHT_MAX_COST");

    assert_has(ran.solution()["diff"].to_string(), "+kept");
    assert_eq!(cli.world.model.requests().len(), 1);
}

async fn a_lasting_fault_ends_the_run_and_a_passing_one_does_not(mut cli: Cli) {
    cli.world
        .model
        .script([status(500), cli.sh("echo kept > port.txt"), spending_cap()]);
    cli.world
        .fix()
        .await
        .says("The model server failed")
        .says("spending cap")
        .says("+kept");
    assert_eq!(cli.world.model.requests().len(), 3);

    cli.world.set("ANTHROPIC_API_KEY", "sk-wrong-key");
    cli.world.set("OPENAI_API_KEY", "sk-wrong-key");
    assert_lacks(
        cli.world.fix().await.says("rejected the key").stdout(),
        "sk-wrong-key",
    );
    assert!(cli.world.model.requests().len() <= 4);
}

async fn guidance_is_heard_and_a_restart_loses_nothing(Cli { name, .. }: Cli) {
    let cli = Cli::new(name, World::with_sign_in().await.0);
    let world = &cli.world;
    world.model.script([
        cli.sh("echo 1 >> port.txt; sleep 2"),
        cli.sh("echo 2 >> port.txt; sleep 2"),
        cli.submit(),
    ]);
    let server = world.serve().await;
    let mut socket = Browser::operator(&server)
        .await
        .connect("tab")
        .await
        .unwrap();
    socket.start_issue().await;

    socket.until("tool_call").await;
    socket
        .say(json!({"type": "message", "content": "One more thing"}))
        .await;
    socket.until("tool_call").await;
    server.stop().await;
    let server = world.serve().await;
    let mut socket = Browser::operator(&server)
        .await
        .connect(&socket.run_id())
        .await
        .unwrap();

    assert_has(
        socket.until("solution").await["data"]["diff"]
            .as_str()
            .unwrap(),
        " 0\n+1\n+2\n",
    );
    let requests = world.model.requests();
    let heard = Vec::from_iter(
        requests
            .iter()
            .map(|it| it.raw.matches("One more thing").count()),
    );
    assert_eq!((heard, requests[2].results().len()), (vec![0, 1, 1], 2));
    world.model.assert_finished();
}

async fn the_operators_mcp_tools_are_offered(cli: Cli) {
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/mcp_server.py");
    cli.world.configure(format!(
        "[mcp.wiki]\ncommand = ['python3', '{server}']\nrun_in = 'host'"
    ));
    cli.world.model.script([
        cli.tool("mcp__pullwright__wiki__issue_read", json!({})),
        say("Read."),
    ]);

    cli.world.fix().await.exits(0);

    assert_has(cli.world.model.requests()[1].last_result(), "Seen");
}

async fn a_cancelled_run_leaves_no_process(cli: Cli) {
    let world = &cli.world;
    let sleep = format!("sleep 6003{}", cli.name.len());
    world
        .model
        .script([cli.sh(&format!("{sleep} >/dev/null & wait")), hang()]);
    let child = world.spawn(&["fix", "--task", "Wait", "--json"]);
    eventually("the command runs", async || is_running(&sleep)).await;

    world
        .text(&["cancel", &world.json(&["runs"]).await.id()])
        .await
        .exits(0);

    Ran::wait(child).await.says("cancelled");
    eventually("the command ends", async || !is_running(&sleep)).await;
}

async fn it_sees_images_or_goes_on_without(cli: Cli) {
    let world = &cli.world;
    let (issue, expected) = crate::images::illustrated(&cli.world);
    world.model.script([say("Seen."), say("Not seen.")]);

    world.json(&["fix", &issue.url()]).await.exits(0);
    world.model.blind();
    world
        .json(&["fix", &issue.url()])
        .await
        .exits(0)
        .says("goes on without them");

    let requests = world.model.requests();
    assert_eq!(
        (requests[0].images(), requests.last().unwrap().images()),
        (expected, Vec::new())
    );
}

async fn it_reviews(cli: Cli) {
    let world = &cli.world;
    let pull = crate::review::pull(&cli.world.widgets().0);
    let review = |line| {
        let findings = json!([{"path": "./my lines.txt", "line": line, "body": "A typo."}]);
        cli.tool(
            "mcp__pullwright__submit_review",
            json!({"summary": "One slip.", "findings": findings}),
        )
    };
    world.model.script([review(0), review(2)]);

    world.json(&["review", &pull.url(), "--yes"]).await.exits(0);

    assert_has(
        world.model.requests()[1].last_result(),
        "lines count from 1",
    );
    assert_eq!(pull.reviews()[0].comments[0].line, 2);
}

/// A command in the sandbox can call the broker, and a URL that the provider fetches would carry
/// data past the network policy.
async fn the_provider_is_never_asked_to_fetch_a_url(mut cli: Cli) {
    let url = "https://elsewhere.invalid/?secret";
    let request;
    let address;
    if cli.name == "claude" {
        let image = json!({"type": "image", "source": {"type": "url", "url": url}});
        request = json!({
            "model": "claude-sonnet-5-5",
            "stream": true,
            "max_tokens": 9,
            "messages": [{"role": "user", "content": [image]}],
        });
        address = "$ANTHROPIC_BASE_URL/v1/messages";
    } else {
        let file = json!({"type": "input_file", "file_url": url});
        request = json!({
            "model": "gpt-6.2-sol",
            "stream": true,
            "store": false,
            "input": [{"role": "user", "content": [file]}],
        });
        address = "$(grep -o 'http://[0-9.:]*/v1' $CODEX_HOME/config.toml)/responses";
    }
    cli.replace(&format!(
        r#"curl -s -H "x-api-key: $ANTHROPIC_API_KEY$PULLWRIGHT_PLACEHOLDER" "{address}" -d '{request}' > port.txt"#
    ));

    let ran = cli.world.fix().await;

    assert_eq!(cli.world.model.request_count(), 0);
    ran.says("Send it inline");
}

async fn doctor_reports_the_version(cli: Cli) {
    cli.world
        .text(&["doctor"])
        .await
        .says(if cli.name == "claude" {
            "(Claude Code)"
        } else {
            "codex-cli"
        });
}

#[tokio::test]
async fn a_cli_that_is_missing_babbles_dies_or_hangs_is_named_and_its_work_kept() {
    let mut cli = with("claude").await;
    cli.replace("exit 127");
    cli.world
        .fix()
        .await
        .says("npm install --global @anthropic-ai/claude-code");
    cli.world
        .text(&["doctor"])
        .await
        .says("npm install --global @anthropic-ai/claude-code");

    cli.replace(
        r#"echo kept > port.txt; printf '%s\n' 'not JSON' $'\xff' '[]' '{"type":"new"}' '{"type":"assistant","message":7}'
           head -c 20000000 /dev/zero; echo Broken >&2; exit 9"#,
    );
    cli.world
        .fix()
        .await
        .says("exit code 9 (Broken)")
        .says("+kept");

    cli.replace("echo kept > port.txt; sleep 600");
    cli.world.set("PULLWRIGHT_MAX_MINUTES", "0.05");
    cli.world
        .fix()
        .await
        .says("PULLWRIGHT_MAX_MINUTES")
        .says("+kept");
}

#[tokio::test]
async fn the_broker_passes_on_only_this_works_requests_for_the_model() {
    let mut cli = with("claude").await;
    cli.replace(
        r#"ask() { curl -s -o /dev/null -w '%{http_code} ' -H "x-api-key: $1" "$ANTHROPIC_BASE_URL$2" -d "$3"; }
           key=$ANTHROPIC_API_KEY start='{"max_tokens":9,"messages":[{"role":"user","content":"Hi"}],"stream":true,"model"'
           good=$start':"claude-sonnet-5-5"'
           [[ -e old ]] || echo "$key" > old
           grep -q Again && ! grep -q 401 port.txt || { echo '{"type":"result"}'; exit; }
           {
               ask "$(< old)" /v1/messages "$good}"
               ask "$key" /v1/files "$good}"
               ask "$key" /v1/messages "$start"':"dearer"}'
               ask "$key" /v1/messages "$good"',"tools":[{"type":"web_search_20250305"}]}'
               ask "$key" /mcp 'not JSON'
               ask "$key" /v1/messages "$good}"
           } > port.txt
           echo '{"type":"result"}'"#,
    );
    cli.world.model.script([say("Hello.")]);
    let id = cli
        .world
        .json(&["fix", "--task", "Ask"])
        .await
        .exits(3)
        .id();

    cli.world
        .json(&["revise", &id, "Again"])
        .await
        .says("+401 404 400 400 400 200");

    assert_eq!(cli.world.model.requests().len(), 1);
}

async fn it_asks_plans_and_goes_on_after_the_end(cli: Cli) {
    let world = &cli.world;
    let plan = json!({"summary": "Refuse it.", "items": [{"text": "Mend it", "done": false}]});
    world.model.script([
        cli.tool("mcp__pullwright__ask", json!({"question": "Which port?"})),
        cli.sh("echo explored > junk.txt"),
        cli.tool("mcp__pullwright__submit_plan", plan),
        cli.sh("echo 1 > port.txt"),
        cli.submit(),
        cli.sh("echo 2 >> port.txt"),
        cli.submit(),
    ]);

    let asked = world
        .json(&["fix", "--task", "Go", "--plan", "--branch", "out"])
        .await
        .exits(3);
    let id = asked.id();
    assert_eq!(asked.last("question")["content"], "Which port?");
    let planned = world.json(&["revise", &id, "Port one"]).await.exits(3);
    assert_eq!(planned.last("plan")["summary"], "Refuse it.");
    world.json(&["approve", &id]).await.exits(3);
    world.json(&["approve", &id]).await.exits(0);
    world
        .json(&["revise", &id, "Add a 2", "--yes"])
        .await
        .exits(0);

    assert_eq!(world.git(&["ls-tree", "--name-only", "out"]), "port.txt");
    assert_eq!(world.git(&["show", "out:port.txt"]), "1\n2");
    let last = world.model.requests().pop().unwrap();
    for words in ["Which port?", "Port one", "Add a 2"] {
        assert_has(&last.raw, words);
    }
    world.model.assert_finished();
}

async fn it_makes_several_attempts(cli: Cli) {
    let (write, submit) = (cli.sh("echo $RANDOM$RANDOM > port.txt"), cli.submit());
    cli.world
        .model
        .respond(move |request| match request.results().len() {
            0 => write.clone(),
            _ => submit.clone(),
        });

    let ran = cli
        .world
        .json(&["fix", "--task", "Go", "--attempts", "2"])
        .await
        .exits(3);

    let items = &ran.last("attempts")["items"];
    assert_ne!(items[0]["solution"]["tree"], items[1]["solution"]["tree"]);
    assert_eq!(ran.all("solution").len(), 2);
}
