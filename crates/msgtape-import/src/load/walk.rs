//! Lists the tapes and files below a folder, without opening any.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{Item, ItemKind, Scan};
use msgtape_tape::files::At;
use msgtape_tape::files::{self, Part};
use msgtape_tape::{Error, ErrorKind};

/// Folders of tools, which hold a great many files and none of the user's recordings.
const NOT_ENTERED: [&str; 6] = [".git", ".hg", ".venv", "venv", "node_modules", "__pycache__"];

/// Lists what `path` holds: itself, or all below it if it is a folder.
pub fn scan(path: &Path) -> Result<Scan, Error> {
    let mut walk = Walk::default();
    if path == Path::new("-") || !path.metadata().at(path)?.is_dir() {
        walk.add(path, ItemKind::Named);
        return Ok(walk.scan);
    }
    let mut entries =
        WalkDir::new(path).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if !entry.file_type().is_dir() => walk.file(&entry),
            Ok(entry) if walk.enters(&entry) => {}
            Ok(_) => entries.skip_current_dir(),
            Err(error) => walk.failure(path, &error),
        }
    }
    Ok(walk.scan)
}

#[derive(Default)]
struct Walk {
    scan: Scan,
    tapes: HashSet<PathBuf>,
    linked_folders: HashSet<PathBuf>,
}

impl Walk {
    fn add(&mut self, path: &Path, kind: ItemKind) {
        self.scan.items.push(Item { path: path.into(), kind });
    }

    fn enters(&mut self, folder: &DirEntry) -> bool {
        if folder.file_name() == files::COMMITTED {
            self.tape_of(folder.path());
            return false;
        } else if folder.file_name() == files::STAGED {
            return false;
        } else if files::is_left_over(folder.path()) {
            self.scan.left_over.push(folder.path().into());
            return false;
        }
        // Links that share a target could otherwise multiply the walk without ever looping.
        let is_repeat = folder.path_is_symlink()
            && folder.path().canonicalize().is_ok_and(|real| !self.linked_folders.insert(real));
        !is_repeat && !NOT_ENTERED.iter().any(|name| folder.file_name() == *name)
    }

    fn file(&mut self, file: &DirEntry) {
        let path = file.path();
        if Part::of(path).is_some() || files::is_manifest(path) {
            self.tape_of(path);
        } else if file.file_name() != files::ATTRIBUTES && !files::is_apple_double(path) {
            self.add(
                path,
                if file.file_type().is_file() { ItemKind::Found } else { ItemKind::Special },
            );
        }
    }

    /// Lists the tape that `path` is part of, once.
    fn tape_of(&mut self, path: &Path) {
        if let Some(tape) = path.parent().filter(|tape| !self.tapes.contains(*tape)) {
            self.tapes.insert(tape.into());
            self.add(tape, ItemKind::Tape);
        }
    }

    fn failure(&mut self, root: &Path, error: &walkdir::Error) {
        let path = error.path().unwrap_or(root);
        let cause = match (error.loop_ancestor(), error.io_error()) {
            (Some(ancestor), _) => format!("a symbolic link loop, back to {}", ancestor.display()),
            (_, Some(io)) if io.kind() != io::ErrorKind::NotFound => io.to_string(),
            _ if Part::of(path).is_some() => "a symbolic link to nothing".into(),
            _ => return self.add(path, ItemKind::Special),
        };
        self.add(path, ItemKind::Unreadable(Error::new(path, ErrorKind::Io, cause)));
    }
}
