//! What is asserted about the headers, and how the failed assertions are told to the user.

use super::Result;
use super::compiler::Compiler;

/// One assertion about one bound item. An item's checks follow each other, in the header's order.
pub struct Check {
    pub item: String,
    /// The header that declares the item.
    pub file: Option<String>,
    pub claim: Claim,
}

/// The conditions and the numbers are constant C expressions.
pub enum Claim {
    Holds { condition: String, failure: String },
    Equal { quantity: String, in_header: String, in_bindings: String },
}

impl Claim {
    fn condition(&self) -> String {
        match self {
            Self::Holds { condition, .. } => condition.clone(),
            Self::Equal { in_header, in_bindings, .. } => format!("({in_header}) == {in_bindings}"),
        }
    }

    fn describe_failure(&self, compiler: &Compiler<'_>) -> Result<String> {
        Ok(match self {
            Self::Holds { failure, .. } => failure.clone(),
            Self::Equal { quantity, in_header, in_bindings } => {
                let [theirs, ours] = compiler.evaluate([in_header, in_bindings])?;
                format!("{quantity} is {theirs} in the header, but {ours} in the bindings")
            }
        })
    }
}

/// A few lines for each item that differs from its header.
///
/// An inserted field moves every later field, so only an item's first two failures are shown, and its last, which is
/// the size of a struct that has grown.
pub fn differences(checks: &[Check], compiler: &Compiler<'_>) -> Result<Vec<String>> {
    let conditions: Vec<_> = checks.iter().map(|check| check.claim.condition()).collect();
    let verdicts = checks.iter().zip(compiler.decide(&conditions)?);
    let failed: Vec<_> = verdicts.filter(|(_, holds)| !holds).map(|(check, _)| check).collect();
    let mut lines = Vec::new();
    for of_item in failed.chunk_by(|a, b| a.item == b.item) {
        let file = of_item[0].file.as_ref().map(|file| format!(" ({file})")).unwrap_or_default();
        lines.push(of_item[0].claim.describe_failure(compiler)? + &file);
        let mut later = of_item[1..].iter();
        for check in [later.next(), later.next_back()].into_iter().flatten() {
            lines.push(format!("  {}", check.claim.describe_failure(compiler)?));
        }
        if later.len() > 0 {
            lines.push(format!("  and {} more in {}", later.len(), of_item[0].item));
        }
    }
    Ok(lines)
}
