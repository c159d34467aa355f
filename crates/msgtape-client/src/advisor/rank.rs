//! Which model may advise which.

use msgtape_protocol::{AdvisorPairError, Catalog};

/// The advisor's canonical id, if it is valid for both the base model and this attempt's model. So a
/// fallback can lose the advisor, but never gain one that the base model could not have.
pub(crate) fn choose<'c>(
    catalog: &'c Catalog,
    base_model: &str,
    attempt_model: &str,
    advisor: &str,
) -> Result<&'c str, AdvisorPairError> {
    let advisor = of_family(catalog, base_model, advisor).unwrap_or(advisor);
    catalog.advisor_for(base_model, advisor)?;
    Ok(&catalog.advisor_for(attempt_model, advisor)?.id)
}

/// Whether `advisor`, which is a model or a family such as `opus`, can advise `executor`.
pub fn can_advise(catalog: &Catalog, executor: &str, advisor: &str) -> bool {
    choose(catalog, executor, executor, advisor).is_ok()
}

/// The newest model of a family that can advise `executor`. If none can, it is the newest with a
/// rank, so that the error gives the reason.
fn of_family<'c>(catalog: &'c Catalog, executor: &str, family: &str) -> Option<&'c str> {
    let is_member =
        |id: &str| id.split('-').nth(1).is_some_and(|it| it.eq_ignore_ascii_case(family));
    let members = catalog.models().iter().filter(|model| is_member(&model.id));
    let mut ranked = members.filter(|model| model.advisor_rank.is_some());
    let valid = ranked.clone().find(|model| catalog.advisor_for(executor, &model.id).is_ok());
    let model = valid.or_else(|| ranked.next()).filter(|_| catalog.find(family).is_none())?;
    Some(&model.id)
}

/// The models that can advise `executor`, or why none can.
pub(crate) fn candidates(
    catalog: &Catalog,
    executor: &str,
) -> Result<Vec<String>, AdvisorPairError> {
    let model = catalog.find(executor).ok_or_else(|| AdvisorPairError::Unknown(executor.into()))?;
    model.advisor_rank.ok_or_else(|| AdvisorPairError::Unranked(executor.into()))?;
    let ids = catalog.models().iter().map(|model| &model.id);
    Ok(ids.filter(|id| catalog.advisor_for(executor, id).is_ok()).cloned().collect())
}
