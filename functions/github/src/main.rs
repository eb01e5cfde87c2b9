mod provider;

fn main() -> std::process::ExitCode {
    receiver::run(provider::PROVIDER)
}
