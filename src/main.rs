/// Batches and scans move between threads, and glibc would keep each thread's peak for that thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // By default it keeps freed pages for seconds, which adds half to the peak and gains no speed.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    feedkeeper::main()
}
