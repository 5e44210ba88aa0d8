//! Values that what is on trial cannot guess, and that no earlier trial has used.

use super::error::TrialError;

/// 128 bits, as hex digits.
pub fn secret() -> Result<String, TrialError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| TrialError::Environment(format!("could not get random bytes: {error}")))?;
    Ok(hex::encode(bytes))
}
