//! Asks the C compiler about the headers.

use std::fs;
use std::path::Path;

use super::{Headers, Result};

/// A constant C expression that must be true, and what it means if it is not.
pub struct Check {
    pub condition: String,
    pub failure: String,
}

pub struct Compiler<'a> {
    pub tool: cc::Tool,
    pub headers: &'a Headers,
    pub scratch: &'a Path,
}

impl Compiler<'_> {
    /// Fails unless the compiler refuses a false assertion, since `CC=true` would accept anything.
    pub fn check_that_assertions_work(&self) -> Result<()> {
        let checks =
            ["1", "0"].map(|value| Check { condition: value.into(), failure: value.into() });
        if self.failures(&checks)? == ["0"] {
            return Ok(());
        }
        Err(self.misconfigured("does not refuse a false assertion"))
    }

    pub fn preprocess(&self, body: &str) -> Result<String> {
        const LAST_WORD: &str = "end_of_gpu_memcpy_sys";
        match self.run("-E", &format!("{body}{LAST_WORD}\n"))? {
            Ok(text) if text.contains(LAST_WORD) => Ok(text),
            Ok(_) => Err(self.misconfigured("does not print the preprocessed headers")),
            Err(diagnostics) => Err(self.unreadable_headers(&diagnostics)),
        }
    }

    /// Compiles the checks, and returns the `failure` of each one that is false.
    pub fn failures(&self, checks: &[Check]) -> Result<Vec<String>> {
        // Every compiler quotes the file name of an error, so each check gets a file name of its
        // own through `#line`.
        let label = |index: usize| format!("check-{index}-of-gpu-memcpy-sys");
        let assertion = |(index, check): (usize, &Check)| {
            format!("#line 1 \"{}\"\n_Static_assert({}, \"\");\n", label(index), check.condition)
        };
        let body: String = checks.iter().enumerate().map(assertion).collect();
        let Err(diagnostics) =
            self.run(if self.tool.is_like_msvc() { "-Zs" } else { "-fsyntax-only" }, &body)?
        else {
            return Ok(Vec::new());
        };
        let failed =
            checks.iter().enumerate().filter(|(index, _)| diagnostics.contains(&label(*index)));
        let failures: Vec<_> = failed.map(|(_, check)| check.failure.clone()).collect();
        if failures.is_empty() { Err(self.unreadable_headers(&diagnostics)) } else { Ok(failures) }
    }

    /// The compiler's output for the headers followed by `body`, or its complaints.
    fn run(&self, mode: &str, body: &str) -> Result<std::result::Result<String, String>> {
        let path = self.scratch.join(format!("verify-{}.c", self.headers.vendor));
        fs::write(&path, format!("#include <stddef.h>\n{}{body}", self.headers.prelude()))?;
        let output = self.tool.to_command().args(["-w", mode]).arg(&path).output();
        let output = output.map_err(|error| {
            format!("cannot run the C compiler {}: {error}", self.tool.path().display())
        })?;
        let [stdout, stderr] = [&output.stdout, &output.stderr]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ok(match output.status.success() {
            true => Ok(stdout),
            false if mode == "-E" => Err(stderr),
            // MSVC reports to standard output.
            false => Err(stderr + &stdout),
        })
    }

    fn misconfigured(&self, symptom: &str) -> Box<dyn std::error::Error> {
        let compiler = self.tool.path().display();
        format!(
            "the C compiler `{compiler}` {symptom}, so it can verify nothing; check CC and CFLAGS"
        )
        .into()
    }

    fn unreadable_headers(&self, diagnostics: &str) -> Box<dyn std::error::Error> {
        format!("the C compiler cannot read {}:\n{diagnostics}", self.headers).into()
    }
}
