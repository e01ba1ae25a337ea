"""What the tests share: paths, commands, fixture programs, Debian packages and the guest."""
