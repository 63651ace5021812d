//! Runs four interpreters of one model at once, on one pool of threads and one copy of the packed weights.
//!
//! `cargo run --release --example shared_context -- MODEL`

use std::thread;

use rulite::{CpuContext, Interpreter, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::from_file(std::env::args_os().nth(1).ok_or("give the path of a model")?)?;
    let context = CpuContext::builder().threads(4).cache_budget(256 << 20).build()?;

    let serve = || Interpreter::builder(&model).context(&context).threads(2).build()?.invoke();
    thread::scope(|scope| {
        let users = [(); 4].map(|()| scope.spawn(serve));
        users.into_iter().try_for_each(|user| user.join().expect("rulite does not panic"))
    })?;
    println!("{} worker threads; {:#?}", context.workers(), context.cache_statistics());

    drop(model);
    println!("with the model gone, the cache holds {} bytes", context.cache_statistics().bytes);
    Ok(())
}
