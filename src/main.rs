/// Batches and scans move between threads, and glibc would keep each thread's peak for that thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    feedkeeper::main()
}
