//! Every pair of phase and input.

use pullwright_protocol::{Pushed, Question, State};

use super::*;

const ADVANCE: Order = Order {
    approved: true,
    limits: LimitSettings {
        turns: Some(6),
        dollars: None,
        minutes: None,
    },
    sandbox: None,
};

fn stages() -> [Stage; 6] {
    [
        Stage::Preparing {
            order: ADVANCE,
            revision: None,
        },
        Stage::Working(ADVANCE),
        Stage::Proving(ADVANCE),
        Stage::Approving(ADVANCE),
        publishing(Approval::default()),
        Stage::Attempting(ADVANCE),
    ]
}

/// The table's columns.
fn phases() -> Vec<Phase> {
    let waiting = [
        Wait::Solution,
        Wait::Review,
        Wait::Resume(Stage::Working(ADVANCE)),
        Wait::Plan(ADVANCE),
        Wait::Answer(ADVANCE),
    ];
    let ends = [
        End::Answered,
        End::Published,
        End::Failed,
        End::Misconfigured,
        End::Cancelled,
    ];
    let mut phases = Vec::new();
    phases.extend(stages().map(|stage| Phase::Queued { stage, crashes: 1 }));
    phases.extend(stages().map(|stage| Phase::Running { stage, crashes: 1 }));
    phases.extend(waiting.map(|on| Phase::Waiting {
        on,
        after_fault: false,
    }));
    phases.extend(ends.map(Phase::Ended));
    phases
}

/// A phase as the table writes it. A stage is its number, from 1 for preparing to 5 for publishing, and 6 for attempts.
fn code(phase: &Phase) -> String {
    let number = |stage: &Stage| match stage {
        Stage::Preparing { .. } => 1,
        Stage::Working(_) => 2,
        Stage::Proving(_) => 3,
        Stage::Approving(_) => 4,
        Stage::Publishing(_) => 5,
        Stage::Attempting(_) => 6,
    };
    match phase {
        Phase::Queued { stage, .. } => format!("q{}", number(stage)),
        Phase::Running { stage, .. } => format!("r{}", number(stage)),
        Phase::Waiting { on, .. } => match on {
            Wait::Solution => "ws".into(),
            Wait::Review => "wr".into(),
            Wait::Plan(_) => "wp".into(),
            Wait::Answer(_) => "wa".into(),
            Wait::Resume(stage) => format!("w{}", number(stage)),
        },
        Phase::Ended(End::Answered) => "AN".into(),
        Phase::Ended(End::Published) => "PU".into(),
        Phase::Ended(End::Failed) => "FA".into(),
        Phase::Ended(End::Misconfigured) => "MI".into(),
        Phase::Ended(End::Cancelled) => "CA".into(),
    }
}

fn resume(owner_lives: bool) -> Input {
    Input::Resume {
        owner_lives,
        limits: LimitSettings::default(),
        sandbox: None,
    }
}

fn judged(on: Awaited, holds: &[&str]) -> Input {
    let holds = holds.iter().map(|hold| hold.to_string()).collect();
    Input::Judged {
        on,
        holds,
        is_finished: true,
    }
}

fn failed(is_misuse: bool, kept: Option<Awaited>) -> Input {
    Input::Failed {
        cause: "It broke.".into(),
        is_misuse,
        kept,
    }
}

fn asked() -> Input {
    Input::Asked(Question {
        question: "Which?".into(),
        options: Vec::new(),
    })
}

fn pushed() -> Input {
    Input::Pushed(Pushed {
        branch: "out".into(),
        commit: "a".repeat(40).parse().unwrap(),
        fork: None,
    })
}

/// Each input, and the phase that it leads to from each of [`phases`]. A dot is a refusal.
#[rustfmt::skip]
fn table() -> Vec<(Input, &'static str)> {
    use Awaited::{Plan, Resume, Review, Solution};
    let revise = |revision| Input::Revise(revision, ADVANCE);
    let text = String::new;
    let posted = Input::ReviewPosted { pr_url: text(), review_url: text() };
    vec![
        //                                      q1 q2 q3 q4 q5 q6  r1 r2 r3 r4 r5 r6  ws wr w2 wp wa  AN PU FA MI CA
        (Input::Approve(Box::default()),       " .  .  .  .  .  .   .  .  .  .  .  .  q5 q5  .  . q5   .  .  .  .  ."),
        (revise(Revision::Changes(text())),    " .  .  .  .  .  .   .  .  .  .  .  .  q1 q1 q1 q1 q1   .  .  .  .  ."),
        (revise(Revision::PlanApproved {}),    " .  .  .  .  .  .   .  .  .  .  .  .   .  .  . q1  .   .  .  .  .  ."),
        (Input::Guide(text()),                 "q1 q2 q3 q4  . q6  r1 r2 r3 r4  . r6   .  .  .  .  .   .  .  .  .  ."),
        (resume(false),                        "q1 q2 q3 q4 q5 q6  q1 q2 q3 q4 q5 q6   .  . q2  .  .   .  .  .  .  ."),
        (resume(true),                         " .  .  .  .  .  .   .  .  .  .  .  .   .  . q2  .  .   .  .  .  .  ."),
        (Input::Cancel { owner_lives: false }, "CA CA CA CA CA CA  CA CA CA CA CA CA  CA CA CA CA CA   .  .  .  .  ."),
        (Input::Cancel { owner_lives: true },  "CA CA CA CA CA CA  CA CA CA CA  . CA  CA CA CA CA CA   .  .  .  .  ."),
        (Input::Take,                          "r1 r2 r3 r4 r5 r6   .  .  .  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::HandBack,                      " .  .  .  .  .  .  q1 q2 q3 q4 q5 q6   .  .  .  .  .   .  .  .  .  ."),
        (Input::Crash,                         " .  .  .  .  .  .  q1 q2 q3 q4 q5 q6   .  .  .  .  .   .  .  .  .  ."),
        (Input::Prepared,                      " .  .  .  .  .  .  r2  .  .  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Forked,                        " .  .  .  .  .  .  r6  .  .  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Located,                       " .  .  .  .  .  .  r3  . r3  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Measured(Box::default()),      " .  .  .  .  .  .   .  . r5  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::ProofDelivered(text()),        " .  .  .  .  .  .   .  .  .  . PU  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Needless(text()),              " .  .  .  .  .  .  AN  .  .  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Progressed,                    " .  .  .  .  .  .  r1 r2  .  .  . r6   .  .  .  .  .   .  .  .  .  ."),
        (Input::Worked,                        " .  .  .  .  .  .   . r3  .  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Repair,                        " .  .  .  .  .  .   .  . r2  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Proposed,                      " .  .  .  .  .  .  r4 r4 r4  .  . r4   .  .  .  .  .   .  .  .  .  ."),
        (Input::Unchanged,                     " .  .  .  .  .  .   .  . r4  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Answered(text()),              " .  .  .  .  .  .   .  . AN  .  . AN   .  .  .  .  .   .  .  .  .  ."),
        (asked(),                              " .  .  .  .  .  .   .  . wa  .  . wa   .  .  .  .  .   .  .  .  .  ."),
        (Input::Planned,                       " .  .  .  .  .  .   .  . wp  .  .  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Guided,                        " .  .  .  .  .  .   .  . r2 r2  . r2   .  .  .  .  .   .  .  .  .  ."),
        (judged(Solution, &[]),                " .  .  .  .  .  .   .  .  . r5  .  .   .  .  .  .  .   .  .  .  .  ."),
        (judged(Solution, &["Held."]),         " .  .  .  .  .  .   .  .  . ws  .  .   .  .  .  .  .   .  .  .  .  ."),
        (judged(Review, &["Held."]),           " .  .  .  .  .  .   .  .  . wr  .  .   .  .  .  .  .   .  .  .  .  ."),
        (pushed(),                             " .  .  .  .  .  .   .  .  .  . r5  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::PullReady(text()),             " .  .  .  .  .  .   .  .  .  . r5  .   .  .  .  .  .   .  .  .  .  ."),
        (Input::Published,                     " .  .  .  .  .  .   .  .  .  . PU  .   .  .  .  .  .   .  .  .  .  ."),
        (posted,                               " .  .  .  .  .  .   .  .  .  . PU  .   .  .  .  .  .   .  .  .  .  ."),
        (failed(false, None),                  " .  .  .  .  .  .  FA FA FA FA FA FA   .  .  .  .  .   .  .  .  .  ."),
        (failed(true, None),                   " .  .  .  .  .  .  MI MI MI MI MI MI   .  .  .  .  .   .  .  .  .  ."),
        (failed(true, Some(Solution)),         " .  .  .  .  .  .  ws ws ws ws ws ws   .  .  .  .  .   .  .  .  .  ."),
        (failed(false, Some(Review)),          " .  .  .  .  .  .  wr wr wr wr wr wr   .  .  .  .  .   .  .  .  .  ."),
        (failed(false, Some(Plan)),            " .  .  .  .  .  .  wp wp wp wp wp wp   .  .  .  .  .   .  .  .  .  ."),
        (failed(false, Some(Resume)),          " .  .  .  .  .  .  w1 w2 w3 w4 w5 w6   .  .  .  .  .   .  .  .  .  ."),
    ]
}

/// The place of each kind of input. A new kind does not compile until it has one, and then needs a row.
fn kind(input: &Input) -> usize {
    use Input::*;
    match input {
        Approve(_) => 0,
        Revise(..) => 1,
        Guide(_) => 2,
        Resume { .. } => 3,
        Cancel { .. } => 4,
        Take => 5,
        HandBack => 6,
        Crash => 7,
        Prepared => 8,
        Needless(_) => 9,
        Progressed => 10,
        Worked => 11,
        Repair => 12,
        Proposed => 13,
        Unchanged => 14,
        Answered(_) => 15,
        Guided => 16,
        Judged { .. } => 17,
        Pushed(_) => 18,
        PullReady(_) => 19,
        Published => 20,
        ReviewPosted { .. } => 21,
        Located => 22,
        Measured(_) => 23,
        ProofDelivered(_) => 24,
        Forked => 25,
        Asked(_) => 26,
        Planned => 27,
        Failed { .. } => 28,
    }
}

/// Every transition that the table allows, with the phase and the input that it came from.
fn transitions() -> Vec<(Phase, Input, Transition)> {
    let mut all = Vec::new();
    for (input, _) in table() {
        for phase in phases() {
            if let Ok(next) = transition(&phase, input.clone()) {
                all.push((phase, input.clone(), next));
            }
        }
    }
    all
}

fn after(phase: Phase, inputs: impl IntoIterator<Item = Input>) -> Phase {
    inputs.into_iter().fold(phase, |phase, input| {
        transition(&phase, input).unwrap().phase
    })
}

fn running(stage: Stage) -> Phase {
    Phase::Running { stage, crashes: 0 }
}

#[test]
fn every_pair_of_phase_and_input_leads_where_the_table_says() {
    let mut kinds = Vec::from_iter(table().iter().map(|(input, _)| kind(input)));
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds, Vec::from_iter(0..=kind(&failed(false, None))));

    for (input, row) in table() {
        let next = |phase: &Phase| {
            transition(phase, input.clone()).map_or(".".into(), |next| code(&next.phase))
        };
        let found = Vec::from_iter(phases().iter().map(next));
        assert_eq!(found, Vec::from_iter(row.split_whitespace()), "{input:?}");
    }
}

#[test]
fn a_run_has_an_owner_exactly_while_it_is_running() {
    for (phase, input, next) in transitions() {
        let expected: &[Handover] = match (phase.state(), next.phase.state()) {
            (State::Queued, State::Working) => &[Handover::Take],
            (State::Working, State::Working) => &[Handover::Keep],
            (State::Queued, State::Queued) => &[Handover::Keep, Handover::Enqueue],
            (State::Working, State::Queued) => &[Handover::Requeue, Handover::Enqueue],
            (_, State::Queued) => &[Handover::Enqueue],
            _ => &[Handover::Release],
        };
        assert!(expected.contains(&next.handover), "{phase:?} {input:?}");
    }
}

#[test]
fn the_last_event_says_that_a_run_ends_or_waits_and_no_other_does() {
    let says = |event: &Event| match event {
        Event::Done { .. } => Some(State::Done),
        Event::Error { .. } => Some(State::Failed),
        Event::Cancelled => Some(State::Cancelled),
        Event::Status {
            waiting: Some(_), ..
        } => Some(State::Waiting),
        _ => None,
    };
    for (phase, input, next) in transitions() {
        let state = Some(next.phase.state())
            .filter(|state| !matches!(state, State::Queued | State::Working));
        assert_eq!(
            next.events.last().and_then(says),
            state,
            "{phase:?} {input:?}"
        );
        assert!(
            next.events.iter().filter_map(says).count() <= 1,
            "{phase:?} {input:?}"
        );
    }
}

#[test]
fn an_order_holds_through_every_crash_repair_and_fault() {
    let stalled = [
        failed(false, Some(Awaited::Resume)),
        resume(false),
        Input::Take,
    ];
    let crashed = [Input::Crash, Input::Take];
    let mut phase = running(Stage::Preparing {
        order: ADVANCE,
        revision: None,
    });
    for step in [
        Input::Prepared,
        Input::Worked,
        Input::Repair,
        Input::Worked,
        Input::Proposed,
    ] {
        phase = after(
            phase,
            stalled
                .clone()
                .into_iter()
                .chain(crashed.clone())
                .chain([step]),
        );
    }
    assert_eq!(phase, running(Stage::Approving(ADVANCE)));
}

#[test]
fn nothing_is_published_without_a_person_unless_its_order_was_approved_and_it_changed() {
    let clean = judged(Awaited::Solution, &[]);
    let unapproved = running(Stage::Proving(Order::default()));
    assert_eq!(
        after(unapproved, [Input::Proposed, clean.clone()]).state(),
        State::Waiting
    );
    let approved = running(Stage::Proving(ADVANCE));
    assert_eq!(
        after(approved, [Input::Unchanged, clean]).state(),
        State::Waiting
    );
}

#[test]
fn an_order_holds_through_a_question_and_a_plan() {
    let go_on = |revision| {
        [
            Input::Revise(revision, Order::default()),
            Input::Take,
            Input::Prepared,
            Input::Worked,
        ]
    };
    let asking = after(running(Stage::Proving(ADVANCE)), [asked()]);
    let answered = after(asking, go_on(Revision::Answer("That".into())));
    let planned = after(answered, [Input::Planned]);
    assert_eq!(planned.state(), State::Waiting);
    let worked = after(planned, go_on(Revision::PlanApproved {}));
    assert_eq!(worked, running(Stage::Proving(ADVANCE)));
}

#[test]
fn crashes_add_up_until_the_run_makes_progress() {
    let stage = Stage::Working(ADVANCE);
    let twice = [
        Input::Crash,
        Input::Take,
        Input::HandBack,
        Input::Take,
        Input::Crash,
        Input::Take,
    ];
    let crashed = after(running(stage.clone()), twice);
    assert_eq!(
        crashed,
        Phase::Running {
            stage: stage.clone(),
            crashes: 2
        }
    );
    assert_eq!(after(crashed, [Input::Progressed]), running(stage));
}

#[test]
fn publishing_remembers_what_is_done_through_a_crash() {
    let url = "https://github.example/pull/1".to_owned();
    let inputs = [
        pushed(),
        Input::Crash,
        Input::Take,
        Input::PullReady(url.clone()),
        Input::Crash,
        Input::Take,
    ];
    let phase = after(running(publishing(Approval::default())), inputs);
    let done = Event::Done {
        branch: Some("out".into()),
        pr_url: Some(url),
        review_url: None,
        answer: None,
    };
    assert_eq!(
        transition(&phase, Input::Published).unwrap().events.last(),
        Some(&done)
    );
}

#[test]
fn guidance_comes_first_only_where_the_model_will_hear_it_next() {
    for (phase, input, _) in transitions() {
        if input.yields_to_guidance() {
            assert_eq!(code(&after(phase, [Input::Guided])), "r2");
        }
    }
    assert!(!Input::Needless(String::new()).yields_to_guidance());
}
