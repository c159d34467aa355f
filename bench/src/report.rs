//! Prints results as Markdown tables.

/// Starts a table.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n");
    row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn row(cells: &[impl AsRef<str>]) {
    println!("| {} |", Vec::from_iter(cells.iter().map(AsRef::as_ref)).join(" | "));
}

/// The cells for how many times better we are, and the target.
pub fn against_target(ratio: f64, target: f64) -> [String; 2] {
    let missed = if ratio < target { " (missed)" } else { "" };
    [format!("{ratio:.1}×"), format!("{target}×{missed}")]
}

pub fn throughput(bytes: usize, seconds: f64) -> String {
    format!("{:.0} MB/s", bytes as f64 / 1e6 / seconds)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..0.1 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{:.0} ms", seconds * 1e3),
    }
}

pub fn memory(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / 1e6)
}
