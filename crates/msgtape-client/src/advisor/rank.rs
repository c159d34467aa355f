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
    catalog.advisor_for(base_model, advisor)?;
    Ok(&catalog.advisor_for(attempt_model, advisor)?.id)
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
