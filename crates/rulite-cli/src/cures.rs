//! The library's errors name cures in Rust. These are the program's own.

const CURES: [(&str, &str); 6] = [
    ("`Limits::with_memory`", "--memory-limit"),
    ("`Limits::with_growth`", "--growth-limit"),
    ("`Limits::with_rank`", "--rank-limit"),
    ("`Limits::with_nesting`", "--nesting-limit"),
    ("with `InterpreterBuilder::operator`", "from Rust or C"),
    ("give the builder real ones", "give `rulite run` inputs of real ones"),
];

/// It goes by the text, because errors hold one another and a delegate's failure may be only that.
pub(crate) fn reworded(message: impl ToString) -> String {
    CURES.iter().fold(message.to_string(), |message, (rust, own)| message.replace(rust, own))
}
