//! Asks the C compiler about the headers.

use std::fs;
use std::path::Path;

use super::{Headers, Result};

pub struct Compiler<'a> {
    pub tool: cc::Tool,
    pub headers: &'a Headers,
    pub scratch: &'a Path,
}

impl Compiler<'_> {
    /// Fails unless the compiler refuses a false assertion, since `CC=true` would accept anything.
    pub fn check_that_assertions_work(&self) -> Result<()> {
        if self.decide(&["1".into(), "0".into()])? == [true, false] {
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

    /// Whether each constant C expression is true.
    pub fn decide(&self, conditions: &[String]) -> Result<Vec<bool>> {
        // Every compiler quotes the file name of an error, so each assertion gets a file name of its
        // own through `#line`.
        let label = |index: usize| format!("check-{index}-of-gpu-memcpy-sys");
        let assertion = |&index: &usize| {
            format!("#line 1 \"{}\"\n_Static_assert({}, \"\");\n", label(index), conditions[index])
        };
        let mode = if self.tool.is_like_msvc() { "-Zs" } else { "-fsyntax-only" };
        // A compiler may give up after some errors, so the assertions that have not failed are compiled again.
        let mut standing: Vec<_> = (0..conditions.len()).collect();
        while let Err(diagnostics) =
            self.run(mode, &standing.iter().map(assertion).collect::<String>())?
        {
            let count = standing.len();
            standing.retain(|&index| !diagnostics.contains(&label(index)));
            if standing.len() == count {
                return Err(self.unreadable_headers(&diagnostics));
            }
        }
        Ok((0..conditions.len()).map(|index| standing.binary_search(&index).is_ok()).collect())
    }

    /// The values of constant C expressions. Nothing compiled is run, so an assertion asks for each bit.
    pub fn evaluate<const N: usize>(&self, expressions: [&str; N]) -> Result<[i64; N]> {
        let is_clear = |expression| {
            (0..64).map(move |bit| format!("!((unsigned long long)({expression}) >> {bit} & 1)"))
        };
        let clear = self.decide(&expressions.into_iter().flat_map(is_clear).collect::<Vec<_>>())?;
        Ok(std::array::from_fn(|index| {
            (0..64).map(|bit| i64::from(!clear[64 * index + bit]) << bit).sum()
        }))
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
