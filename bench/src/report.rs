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

pub fn ratio(ratio: f64) -> String {
    format!("{ratio:.1}×")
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
