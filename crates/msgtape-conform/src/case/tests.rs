//! The cases themselves are sound: a legal script is legal, and a valid request valid.

use std::collections::BTreeSet;

use msgtape_protocol::Catalog;
use msgtape_protocol::json::Document;
use msgtape_rules::{RequestContext, Rule, check_request_body};

use super::*;
use crate::check::Check;

const SUITES: [Suite; 4] = Suite::ALL;
const STREAM: Form = Form::Messages { stream: true };

fn steps(case: &Case) -> impl Iterator<Item = &Step> {
    case.variants.iter().flat_map(|variant| &variant.steps)
}

#[test]
fn every_case_has_its_own_id_and_checks_something() {
    for (suite, least) in SUITES.into_iter().zip([60, 40, 40, 50]) {
        let cases = suite.cases(DEFAULT_MODEL);
        let ids: BTreeSet<_> = cases.iter().map(|case| &case.id).collect();
        assert!(ids.len() == cases.len() && ids.len() >= least, "{suite:?}");
        for case in &cases {
            assert!(steps(case).all(|step| !step.expect.is_empty()), "{}", case.id);
            assert!(case.why.ends_with('.') && !case.source.contains('$'), "{}", case.id);
        }
    }
}

#[test]
fn the_cases_can_be_read_for_any_model() {
    let models = Catalog::builtin().models();
    for model in [&models[0].id, &models[models.len() - 1].id, r#"odd "$text" \ name"#] {
        assert!(!Suite::Server.cases(model).is_empty() && !Suite::Gateway.cases(model).is_empty());
    }
}

#[test]
fn every_rule_that_a_case_names_exists() {
    for case in Suite::Server.cases(DEFAULT_MODEL) {
        for check in steps(&case).flat_map(|step| &step.expect) {
            let Check::Rules(ids) = check else { continue };
            assert!(ids.iter().all(|id| Rule::find(id).is_some()), "{}: {ids:?}", case.id);
        }
    }
}

#[test]
fn a_script_that_must_arrive_intact_reads_as_its_message() {
    for case in SUITES.into_iter().flat_map(|suite| suite.cases(DEFAULT_MODEL)) {
        for step in steps(&case).filter(|step| step.expect.contains(&Check::Intact)) {
            let reply = step.reply.response(Form::Messages { stream: step.stream }).reply();
            assert!(reply.round.complete, "{}: {:?}", case.id, reply.defects);
            assert_eq!(reply.message.content.len(), step.reply.message().content.len());
        }
    }
}

#[test]
fn only_the_loss_of_message_stop_is_left_to_an_advisory() {
    for (suite, id) in [(Suite::Client, "broken/cut-at-event"), (Suite::Gateway, "broken/cut")] {
        let cases = suite.cases(DEFAULT_MODEL);
        let case = |id| cases.iter().find(|case| case.is_under(id)).unwrap();
        let longest = steps(case(id)).last().unwrap().reply.response(STREAM).reply();
        assert!(longest.round.stop_reason.is_none() && longest.message.content[2].finished, "{id}");
        for step in steps(case("broken/cut-before-stop")) {
            let round = step.reply.response(STREAM).reply().round;
            assert!(round.stop_reason.is_some() && !round.complete, "{id}");
        }
    }
}

#[test]
fn every_quirk_changes_the_reply_that_it_is_put_on() {
    for suite in SUITES {
        let chat = Form::Chat { stream: true, include_usage: true };
        let form = if suite == Suite::Translator { chat } else { STREAM };
        for case in suite.cases(DEFAULT_MODEL) {
            for reply in steps(&case).map(|step| &step.reply) {
                for nth in 0..reply.quirks.len() {
                    let mut plain = reply.clone();
                    plain.quirks.remove(nth);
                    assert!(plain.response(form).body != reply.response(form).body, "{}", case.id);
                }
            }
        }
    }
}

#[test]
fn a_first_request_has_an_error_only_if_it_must_be_refused() {
    for case in SUITES.into_iter().flat_map(|suite| suite.cases(DEFAULT_MODEL)) {
        for step in case.variants.iter().map(|variant| &variant.steps[0]).filter(|_| !case.optional)
        {
            let mut talk = Talk::default();
            let call = step.call(&mut talk);
            let mut request = step.request(&call, &talk);
            request.headers.get_or_insert_default().append("x-api-key", "dummy");
            let context = RequestContext::live(&request);
            let body = request.body.as_ref().unwrap().bytes();
            let error = check_request_body(&body, &context).into_iter().find(|one| one.is_error());
            let is_refused = step.expect.contains(&Check::Rejects(400))
                || step.expect == [Check::Envelope]
                || step.expect == [Check::StatusBetween(200, 499)];
            // A recommendation may ask for a refusal of what the rules only warn about.
            let is_excused = is_refused && case.advisory && Document::from_bytes(&body).is_ok();
            // Behind a translator is another model than the one that the request names.
            let is_excused = is_excused || case.is_under("translator/history/prefill");
            assert!(is_excused || error.is_some() == is_refused, "{}: {error:?}", case.id);
        }
    }
}
