//! Compiles the shim for variadic functions, and names the shared library.

fn main() {
    println!("cargo::rerun-if-changed=src/boundary/variadic.c");
    cc::Build::new().file("src/boundary/variadic.c").compile("rulite_variadic");

    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // Workers end a moment after their interpreter, so `dlclose` must leave their code in place.
        Ok("linux" | "android") => {
            println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libtensorflowlite_c.so,-z,nodelete");
        }
        Ok("macos") => println!("cargo::rustc-link-arg-cdylib=-Wl,-install_name,@rpath/libtensorflowlite_c.dylib"),
        _ => {}
    }
}
