//! The order in which libraries are tried, and which one is taken.

use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;
use std::{env, format};

use super::library::Resolver;
use super::{Library, LoadError};

/// Where a vendor's library lives, and how to tell a usable one.
pub struct Vendor {
    pub title: &'static str,
    pub advice: &'static str,
    /// File names, best first.
    pub names: &'static [&'static str],
    /// File names that are tried only after `names` has failed everywhere.
    pub last_names: &'static [&'static str],
    /// Environment variables that may name an SDK.
    pub variables: &'static [&'static str],
    /// Folders that the system's own search may miss.
    pub folders: &'static [&'static str],
    /// A library that lacks any of these symbols is refused.
    pub required: &'static [&'static str],
    /// Reads the library's version and decides whether to take it. It is unsafe because it calls
    /// into the library, which must be the vendor's.
    pub assess: unsafe fn(&Library) -> Verdict,
}

pub enum Verdict {
    /// The library is usable, and reports this version.
    Good(i32),
    /// Taken only if no library is `Good`.
    LastResort(i32),
    Refused(String),
}

/// An open library, or what was tried and why it did not open.
type Candidate = Result<Library, (String, String)>;

/// Locked while files are opened and assessed. Otherwise one thread could find a library that
/// another has opened and is about to refuse, and mistake it for the copy that the process uses.
static OPENING: Mutex<()> = Mutex::new(());

impl Vendor {
    /// # Safety
    /// Every file found under the vendor's names must be the vendor's.
    pub unsafe fn search(&self) -> Result<Library, LoadError> {
        let _guard = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        let names = self.names.iter().chain(self.last_names);
        let held: Vec<_> = names.filter_map(|name| Library::already_open(name)).map(Ok).collect();
        if !held.is_empty() {
            let advice = "A second copy would not share this one's streams and contexts: change what loads it first.";
            // SAFETY: the caller's promise is the same.
            let chosen = unsafe { self.choose(&mut held.into_iter()) };
            return chosen.map(Library::keep_open).map_err(|error| LoadError { advice, ..error });
        }

        let (present, absent): (Vec<_>, Vec<_>) =
            self.folders().into_iter().partition(|folder| folder.is_dir());
        // The empty folder comes first. A name that is joined to it has no path, so the system's
        // own search is used.
        let folders = [&[PathBuf::new()], &present[..]].concat();
        let mut paths = Vec::new();
        for names in [self.names, self.last_names] {
            paths.extend(
                folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))),
            );
        }
        // SAFETY: the caller's promise is the same.
        let opened = paths.iter().map(|path| unsafe { open(path) });
        let absent = absent
            .iter()
            .map(|folder| Err((folder.display().to_string(), "no such folder".into())));
        // SAFETY: as above.
        unsafe { self.choose(&mut opened.chain(absent)) }.map(Library::keep_open)
    }

    /// # Safety
    /// The file's code must be sound, and any of the vendor's functions in it must be the vendor's.
    pub unsafe fn open(&self, path: &Path) -> Result<Library, LoadError> {
        let _guard = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller's promise is the same.
        unsafe { self.choose(&mut [open(path)].into_iter()) }.map(Library::keep_open)
    }

    /// # Safety
    /// The resolver must return the vendor's functions.
    pub unsafe fn use_resolver(&self, resolver: Resolver) -> Result<Library, LoadError> {
        let advice = "A resolver must answer to exported names, with any `_v2`. For cuGetProcAddress, use `Driver::from_proc_address`.";
        // SAFETY: the caller's promise is the same.
        unsafe { self.choose(&mut [Ok(Library::new(resolver, "the resolver"))].into_iter()) }
            .map_err(|error| LoadError { advice, ..error })
    }

    fn folders(&self) -> Vec<PathBuf> {
        let subfolders: &[&str] =
            if cfg!(windows) { &["bin\\x64", "bin\\x86_64", "bin"] } else { &["lib64", "lib"] };
        let mut folders = Vec::new();
        for root in self.variables.iter().filter_map(env::var_os).filter(|root| !root.is_empty()) {
            folders.extend(subfolders.iter().map(|subfolder| Path::new(&root).join(subfolder)));
        }
        folders.extend(self.folders.iter().map(PathBuf::from));
        folders
    }

    /// Takes the best candidate. The others are closed, because the system would return one that
    /// stayed open to anyone who later asks for its name (its SONAME).
    ///
    /// # Safety
    /// Any of the vendor's functions in a candidate must be the vendor's.
    unsafe fn choose(
        &self,
        candidates: &mut dyn Iterator<Item = Candidate>,
    ) -> Result<Library, LoadError> {
        let mut attempts = Vec::new();
        let mut last_resort = None;
        for candidate in candidates {
            let mut library = match candidate {
                Ok(library) => library,
                Err(attempt) => {
                    attempts.push(attempt);
                    continue;
                }
            };
            let verdict = match self.required.iter().find(|name| library.function(name).is_none()) {
                Some(name) => {
                    Verdict::Refused(format!("it has no {name}, so it is not {}", self.title))
                }
                // SAFETY: the caller's promise is the same.
                None => unsafe { (self.assess)(&library) },
            };
            match verdict {
                Verdict::Good(version) => {
                    library.version = version;
                    return Ok(library);
                }
                Verdict::LastResort(version) => {
                    library.version = version;
                    last_resort = last_resort.or(Some(library));
                }
                Verdict::Refused(reason) => attempts.push((library.origin().into(), reason)),
            }
        }
        last_resort.ok_or(LoadError { title: self.title, attempts, advice: self.advice })
    }
}

/// # Safety
/// The library's initialisers and finalisers must be sound.
unsafe fn open(path: &Path) -> Candidate {
    // SAFETY: the caller's promise is the same.
    unsafe { Library::open(path) }.map_err(|reason| (path.display().to_string(), reason))
}
