use super::*;

const MAX_TRIES: u32 = 3;

fn at(second: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000 + second, 0)
}

fn applicant(second: i64) -> Applicant<'static> {
    Applicant { now: at(second), lease_until: at(second + 60), is_alone: false, max_tries: MAX_TRIES, letter_id: None }
}

fn alone(second: i64) -> Applicant<'static> {
    Applicant { is_alone: true, ..applicant(second) }
}

/// The claim that `applicant` saves before it runs the handler.
fn run(claim: &Claim, applicant: Applicant) -> Claim {
    match claim.admit(applicant) {
        Admission::Run(running) => Claim { token: format!("token of {}", applicant.now), ..running },
        other => panic!("{other:?} in {claim:?}"),
    }
}

fn failure() -> Try {
    Try { duration_ms: Some(1), error: Some("no".into()), ..Try::default() }
}

fn dead() -> Claim {
    run(&Claim::default(), applicant(0)).ended(Ending::GivenUp(failure()), at(1))
}

#[test]
fn every_state_has_its_answer_to_a_message() {
    for state in State::ALL {
        let answer = Claim { state, ..Claim::default() }.admit(applicant(0));
        match state {
            State::Done | State::Superseded | State::Erased => assert_eq!(answer, Admission::Drop),
            State::Running => assert_eq!(answer, Admission::RunAlone),
            _ => assert!(matches!(answer, Admission::Run(Claim { state: State::Running, .. })), "{state:?}"),
        }
    }
}

#[test]
fn a_second_handler_waits_for_the_lease() {
    assert_eq!(run(&Claim::default(), applicant(0)).admit(applicant(15)), Admission::Wait(Duration::from_secs(45)));
}

#[test]
fn waiting_uses_no_try() {
    let mut claim = Claim::default();
    for second in 0..100 {
        claim = run(&claim, applicant(second)).ended(Ending::HeldUp("busy".into()), at(second));
    }
    assert_eq!((claim.state, claim.tries_used, claim.tries.len()), (State::Queued, 0, 0));
}

#[test]
fn a_crash_in_company_uses_no_try() {
    let interrupted = run(&Claim::default(), applicant(0));
    assert_eq!(interrupted.admit(applicant(100)), Admission::RunAlone);
    let done = run(&interrupted, alone(100)).ended(Ending::Handled(Try::default()), at(101));
    assert_eq!((done.state, done.tries_used, done.last_error), (State::Done, 1, None));
}

#[test]
fn each_crash_alone_is_a_try() {
    let mut claim = run(&Claim::default(), applicant(0));
    for crash in 1..=MAX_TRIES {
        claim = run(&claim, alone(100 * i64::from(crash)));
        assert_eq!(claim.crashes(), crash as usize);
    }
    let Admission::GiveUp(dead) = claim.admit(applicant(1000)) else { panic!("it has had its tries") };
    assert_eq!((dead.state, dead.tries_used, dead.last_error.as_deref()), (State::Dead, MAX_TRIES, Some(CRASHED)));
}

#[test]
fn a_copy_of_a_dead_message_is_dropped_once_the_letter_is_sent() {
    assert_eq!(dead().admit(applicant(2)), Admission::GiveUp(dead()));
    assert_eq!(dead().with_letter_sent().admit(applicant(2)), Admission::Drop);
}

#[test]
fn only_the_latest_letter_revives_a_delivery_and_with_all_its_tries() {
    let first = dead().with_letter_sent();
    let moved_back = Applicant { letter_id: first.letter_id(), ..applicant(2) };
    let revived = run(&first, moved_back);
    assert_eq!((revived.tries_used, revived.tries.len()), (0, 1));
    let second = revived.ended(Ending::GivenUp(failure()), at(3)).with_letter_sent();
    assert_eq!(second.admit(Applicant { now: at(4), ..moved_back }), Admission::Drop);
}

#[test]
fn what_is_kept_of_tries_is_bounded() {
    let long = Try { error: Some("é".repeat(9999)), reply: Some("x".repeat(9999)), ..failure() };
    let mut claim = Claim::default();
    for second in 0..200 {
        claim = run(&claim, applicant(second)).ended(Ending::Failed(long.clone(), at(second)), at(second));
    }
    assert_eq!((claim.tries_used, claim.tries.len()), (200, MAX_KEPT_TRIES));
    assert!(platform::json::encode(&claim).len() < 60_000);
}
