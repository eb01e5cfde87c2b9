// Only its presence matters: it makes this directory a provider.
